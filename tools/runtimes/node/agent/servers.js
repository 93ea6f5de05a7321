// A server that is given a host makes its handle later, when no script is on the stack any more.
// So the line that called listen() is kept until then.

/** @param {object} server */
function keepCaller(server) {
  Note.write(server, { site: probe.callerPlace(0), innermost: probe.callerPlace(1) });
}

/** @param {object} server */
function onListening(server) {
  const origin = Note.read(server);
  if (origin && !probe.setServerOrigin(origin.site, origin.innermost) && endlessInterval)
    Note.write(endlessInterval, probe.hold(0, SERVER | WAITING, origin.site));
  endlessInterval = null;
}

function watchServers() {
  const { toString } = Function.prototype;
  const { includes } = String.prototype;
  whenLoaded('net', ({ Server: { prototype } }) => {
    if (apply(includes, apply(toString, prototype.listen, []), ['asyncStart'])) {
      const { subscribe } = loadInternal('diagnostics_channel');
      subscribe('tracing:net.server.listen:asyncStart', (/** @type {any} */ event) => keepCaller(event.server));
      subscribe('tracing:net.server.listen:asyncEnd', (/** @type {any} */ event) => onListening(event.server));
      subscribe('tracing:net.server.listen:error', (/** @type {any} */ event) => onListening(event.server));
    } else {
      // Before Node 20.16 and 22.4 nothing announces listen(), so the line that made the server must do.
      onAssignment(prototype, '_usingWorkers', keepCaller);
      onAssignment(prototype, '_connectionKey', onListening);
    }
  });
}
