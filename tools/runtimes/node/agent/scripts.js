// The top level of the main file, of those that --require loads, and of each graph of ES modules.

function watchScripts() {
  /** @type {object | undefined} */
  let watchedPrototype;
  const stopWatchingCommonJs = () => {
    if (watchedPrototype) deleteProperty(watchedPrototype, 'paths');
    watchedPrototype = undefined;
  };

  // A CommonJS module gets its search paths just before it is compiled.
  whenLoaded('internal/modules/cjs/loader', ({ Module }) => {
    watchedPrototype = Module.prototype;
    onAssignment(Module.prototype, 'paths', (module) => {
      if (!module.filename) return;
      if (module.id === '.' || module.id[0] === '[') stopWatchingCommonJs(); // main, or [eval]
      probe.beginScript(module.filename);
      enqueueMicrotask(endTask); // it is first in the queue, and a tick ends the script too
    });
  });

  onMethodUse(internalBinding('module_wrap').ModuleWrap.prototype, 'evaluate', ({ url }) => {
    if (typeof url !== 'string' || !apply(startsWith, url, ['file:'])) return;
    stopWatchingCommonJs();
    probe.beginScript(url);
  });
}
