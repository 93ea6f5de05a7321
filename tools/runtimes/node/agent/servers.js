// A server that is given a host makes its handle later, when no script is on the stack any more.
// So the line that called listen() is kept until then.

function watchServers() {
  whenLoaded('net', () => {
    const { subscribe } = loadInternal('diagnostics_channel');
    subscribe('tracing:net.server.listen:asyncStart', (/** @type {any} */ { server }) => {
      Note.write(server, { site: probe.callerPlace(0), innermost: probe.callerPlace(1) });
    });
    subscribe('tracing:net.server.listen:asyncEnd', (/** @type {any} */ { server }) => {
      const origin = Note.read(server);
      if (origin) probe.setServerOrigin(origin.site, origin.innermost);
    });
  });
}
