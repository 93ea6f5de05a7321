// Holds handles of several kinds and a worker, and prints Node's own report of them. With an argument, it then stalls.
const net = require('node:net');
const { Worker } = require('node:worker_threads');

function crunch() {
  for (let sum = 0; ; ) sum = (sum + 1) % 1000; /* @crunch */
}

const server = net.createServer(() => {
  const worker = new Worker('setInterval(() => {}, 600000)', { eval: true });
  worker.on('online', () => setTimeout(report, 50));
});

function report() {
  const { libuv } = /** @type {{libuv: object[]}} */ (process.report.getReport());
  process.stdout.write(`${JSON.stringify(libuv)}\nready\n`);
  if (process.argv[2]) crunch();
}

process.stdout.write('');
process.on('SIGHUP', () => {});
require('node:fs').watch(__dirname);
setInterval(() => {}, 600000);
server.listen(0, '127.0.0.1', () => net.connect(/** @type {net.AddressInfo} */ (server.address()).port, '127.0.0.1'));
