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

  // A getter, where a wrapper would be a frame in the module's error stacks.
  const { prototype } = internalBinding('module_wrap').ModuleWrap;
  const { evaluate } = prototype;
  defineProperty(prototype, 'evaluate', {
    get() {
      const { url } = this;
      if (typeof url === 'string' && apply(startsWith, url, ['file:'])) {
        stopWatchingCommonJs();
        probe.beginScript(url);
      }
      return evaluate;
    },
  });
}
