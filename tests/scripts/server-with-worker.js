// Serves 150 requests to itself on loopback, one connection each, while a Worker has a loop of its own.
"use strict";
const http = require("node:http");
const { Worker, isMainThread } = require("node:worker_threads");

/** @param {number} port */
async function ask(port) {
  for (let i = 1; i <= 150; i++) {
    await new Promise((resolve) => http.get({ host: "127.0.0.1", port, agent: false }, (reply) => reply.resume().on("end", resolve)));
    console.log("answered");
  }
}

if (isMainThread) {
  new Worker(__filename);
  const server = http.createServer((_, reply) => reply.end("hello"));
  server.listen(0, "127.0.0.1", async () => {
    await ask(/** @type {import("node:net").AddressInfo} */ (server.address()).port);
    server.close();
  });
} else {
  let ticks = 0;
  const timer = setInterval(() => ++ticks === 10 && clearInterval(timer), 2);
}
