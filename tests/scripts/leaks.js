// Leaves one of each thing open that can keep Node alive, after a busy start, and then prints "ready".
"use strict";
const { spawn } = require("node:child_process");
const dgram = require("node:dgram");
const { once } = require("node:events");
const fs = require("node:fs");
const net = require("node:net");
const timers = require("node:timers/promises");
const { Worker, MessageChannel } = require("node:worker_threads");

async function leak() {
  for (let i = 0; i < 1000; i++) {
    new MessageChannel().port1.close();
    clearTimeout(setTimeout(() => {}, 60000));
  }
  await timers.setTimeout(1);
  setTimeout(() => {}, 60000).unref();
  fs.watch(__filename).unref();

  setTimeout(function late() {}, 60000); /* @a timeout of 60,000 ms, which runs late */
  setInterval(function sweep() {}, 60000); /* @an interval of 60,000 ms, which runs sweep */
  setTimeout(() => {}, 70000).unref().ref(); /* @a timeout of 70,000 ms */
  timers.setTimeout(80000); /* @a timeout of 80,000 ms */
  fs.watch(__filename); /* @a watcher */
  fs.watchFile(__filename, () => {}); /* @a watcher */
  dgram.createSocket("udp4").bind(0, "127.0.0.1"); /* @a UDP socket */
  // Ctrl-C must not end the child before this process; it ends when its input does.
  spawn("cat", { stdio: ["pipe", "ignore", "ignore"], detached: true }); /* @a child process */
  new MessageChannel().port1.on("message", () => {}); /* @a message port */
  const waits = "require('worker_threads').parentPort.on('message', () => {})";
  new Worker(waits, { eval: true }); /* @a Worker */
  const resting = new Worker(waits, { eval: true }); /* @a Worker */
  resting.unref();
  resting.ref();
  new Worker(waits, { eval: true }).unref();
  await once(new Worker("", { eval: true }), "exit");
  await new Worker(waits, { eval: true }).terminate();

  let accepted = 0;
  /** @param {net.Socket} socket */
  function accept(socket) {
    socket.unref();
    if (++accepted === 2) setImmediate(() => console.log("ready"));
  }
  const server = net.createServer(accept).listen(0, "127.0.0.1", () => { /* @a server */
    const { port } = /** @type {net.AddressInfo} */ (server.address());
    net.connect(port, "127.0.0.1"); /* @a socket */
    net.connect(port, "127.0.0.1").unref().write(Buffer.alloc(64 << 20)); /* @bytes that the peer has not read */
  });
}
leak();
