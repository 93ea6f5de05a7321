// A fixed amount of one kind of task, or of a server's mix of them. usage: tasks.js KIND COUNT
"use strict";
const http = require("node:http");

let left = Number(process.argv[3]);

/** @type {Record<string, () => unknown>} */
const loads = {
  async awaits() {
    while (left--) await null;
  },
  ticks: () => left-- && process.nextTick(loads.ticks),
  immediates: () => left-- && setImmediate(loads.immediates),
  // These two have all their tasks waiting at once.
  timers() {
    while (left--) setTimeout(() => {}, left % 50);
  },
  promises() {
    const later = new Promise((resolve) => setTimeout(resolve, 1));
    while (left--) later.then(() => {});
  },
  requests() {
    const server = http.createServer(async (_, response) => response.end(await "hello"));
    const agent = new http.Agent({ keepAlive: true });
    function ask() {
      const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
      if (left--) http.get({ host: "127.0.0.1", port, agent }, (response) => response.resume().on("end", ask));
      else server.close().closeAllConnections();
    }
    server.listen(0, "127.0.0.1", ask);
  },
};
loads[process.argv[2]]();
