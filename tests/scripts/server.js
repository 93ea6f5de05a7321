// An HTTP server on loopback. It prints its port, and when its input ends, what it has served.
"use strict";
const http = require("node:http");

let connections = 0;
const server = http.createServer((_request, response) => response.end("hello\n"));
server.on("connection", () => connections++);
server.listen(0, "127.0.0.1", () => {
  console.log(/** @type {import("node:net").AddressInfo} */ (server.address()).port);
});
process.stdin.resume().on("end", () => {
  server.close(() => console.log(connections));
  server.closeAllConnections();
});
