// The data that page/page.c writes. This file is for the type checker, and is not in the page.

/**
 * @typedef {object} Change A handle or request, as it is from this step on.
 * @property {string} id
 * @property {number} pid
 * @property {number} loop
 * @property {string} name
 * @property {string} state "ended" removes it
 * @property {boolean} holds whether it keeps its loop alive
 * @property {number} [due] for an active timer
 */

/**
 * @typedef {object} Step One line of the trace. Times are nanoseconds from the start.
 * @property {string} kind
 * @property {number} time
 * @property {number} [duration]
 * @property {number} pid
 * @property {number} lane
 * @property {number} indent
 * @property {string} text
 * @property {string} why
 * @property {number} [run]
 * @property {number} [iteration]
 * @property {number} [box] an index in the run's phases; -1 for the first timers pass
 * @property {number} [file]
 * @property {number} [line]
 * @property {boolean} [empty]
 * @property {boolean} [bad]
 * @property {Change[]} [changes]
 * @property {{lane: number, asked: number, start: number, end: number}} [work]
 */

/**
 * @typedef {object} Run
 * @property {string} version
 * @property {string} mode
 * @property {number} loop
 * @property {boolean} lead
 * @property {boolean} repeats
 * @property {string[]} phases
 */

/**
 * @typedef {object} Finding
 * @property {string} code
 * @property {string} severity
 * @property {string} message
 * @property {string} fix
 * @property {number} start_ns
 * @property {number} pid
 */

/**
 * @typedef {object} Trace
 * @property {string} command
 * @property {number} duration
 * @property {number} lost
 * @property {number} leftOut
 * @property {number} objectLimit 0 if every object is there
 * @property {boolean} hasSource
 * @property {string[]} lanes
 * @property {Run[]} runs
 * @property {string[]} files
 * @property {string[]} sources
 * @property {Finding[]} findings
 * @property {Step[]} steps
 */
