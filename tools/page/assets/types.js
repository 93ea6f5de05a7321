// The data that tools/page writes. This file is for the type checker, and is not in the page.
// Times are nanoseconds from the start of the recording.

/**
 * @typedef {object} Step One line of the trace, or a gap that stands for many.
 * @property {string} kind
 * @property {number} time
 * @property {number} [duration]
 * @property {number} thread an index in `threads`
 * @property {number} indent
 * @property {string} text
 * @property {string} why
 * @property {number} [state] an index in `states`; without one, nothing changed
 * @property {number} [run] an index in `runs`
 * @property {number} [iteration]
 * @property {number} [box] an index in the run's phases; -1 for the first timers pass
 * @property {number} [file] an index in `files`
 * @property {number} [line]
 * @property {boolean} [empty]
 * @property {boolean} [waits] for a poll: its timeout is not 0
 * @property {boolean} [bad]
 */

/**
 * @typedef {object} QueueStep A task that joins or leaves a queue without running.
 * @property {number} inside the `state` of the step during which it happens
 * @property {number} time
 * @property {number} state
 * @property {string} text
 * @property {string} why
 * @property {number} [file]
 * @property {number} [line]
 */

/**
 * @typedef {object} State What is true at a step.
 * @property {number} printed how many lines of output there have been
 * @property {number} [live] an index in `live`
 * @property {number} [queues] an index in `queues`
 */

/**
 * @typedef {object} Live The handles and requests that are alive.
 * @property {number[]} listed indexes in `objects`
 * @property {number} moreHolders
 * @property {number} moreOthers
 * @property {number} runtimesOwn
 * @property {number} [inProcess] there were too many to count, and the whole process has this many
 */

/** @typedef {{name: string, state: string, holds?: boolean, queued?: boolean, due?: number}} LiveObject */
/** @typedef {{name: string, count: number, first: string[]}} Queue */
/** @typedef {{number: number, text: string, isError?: boolean}} OutputLine */
/** @typedef {{path: string, text: string, isTooLarge?: boolean}} SourceFile */
/** @typedef {{file?: number, line?: number}} SourceLine */
/** @typedef {SourceLine & {function: string, label: string, isUsers?: boolean}} Place */
/** @typedef {{time: number, pid: number, tid: number}} Moment */
/** @typedef {{lane: number, start: number, end: number}} Pause */
/** @typedef {{name: string, pid: number, tid: number, lane?: number}} Thread */
/** @typedef {{version: string, mode: string, lead: boolean, repeats: boolean, phases: string[]}} Run */
/** @typedef {{name: string, place: Place, time: number}} CallbackTime */
/** @typedef {CallbackTime & {count: number, worst: number}} CallbackTotal */
/** @typedef {Moment & {number: number, isLead?: boolean, worked: number, callback?: CallbackTime}} SlowIteration */

/**
 * @typedef {object} Lane A row of the timeline, with its totals over the whole recording.
 * @property {string} name
 * @property {"loop" | "queue" | "worker"} type
 * @property {boolean} [isShared] by the threads that have none of their own
 * @property {number} iterations
 * @property {number} busy
 * @property {number} waiting for a queue: the time for which it was not empty
 * @property {number[]} busyShares thousandths of each `sliceTime`
 * @property {number[]} waitingShares
 */

/**
 * @typedef {object} Job A request on the thread pool.
 * @property {string} name
 * @property {number} queue a lane, or -1
 * @property {number} worker a lane, or -1
 * @property {number} asked
 * @property {number} start
 * @property {number} end
 */

/**
 * @typedef {object} FindingFacts
 * @property {string} code
 * @property {string} severity
 * @property {string} message
 * @property {string} fix
 * @property {string} explains
 * @property {string} [rule]
 * @property {string} [ruleSource]
 * @property {number} count
 * @property {Place} place
 * @property {{what: string, place: Place}[]} related
 * @property {Place[]} stack
 * @property {{what: string, stack: Place[]}[]} otherThreads those with a part in a hang
 */

/** @typedef {FindingFacts & Moment} Finding */

/**
 * @typedef {object} Trace
 * @property {string} command
 * @property {string} ending empty for a plain exit
 * @property {number} duration
 * @property {boolean} hasSource
 * @property {number} lost
 * @property {number} stepsLeftOut
 * @property {number} stepsFolded
 * @property {number} jobsLeftOut
 * @property {number} findingsLeftOut
 * @property {Finding[]} findings
 * @property {SlowIteration[]} slowest
 * @property {CallbackTotal[]} callbacks
 * @property {Thread[]} threads
 * @property {Run[]} runs
 * @property {Step[]} steps
 * @property {QueueStep[]} queueSteps
 * @property {(State | null)[]} states
 * @property {State} lastState
 * @property {LiveObject[]} objects
 * @property {Live[]} live
 * @property {Queue[][]} queues
 * @property {OutputLine[]} output
 * @property {number} sliceTime
 * @property {Lane[]} lanes
 * @property {Job[]} jobs
 * @property {{count: number, time: number, worst: number, pauses: Pause[]}} gc
 * @property {SourceFile[]} files
 */

/**
 * @typedef {object} Position What the reader is looking at. The page's address holds it.
 * @property {"overview" | "steps"} view
 * @property {number} step
 * @property {number} thread the one that stepping stays in, or -1
 * @property {number} finding the one that is open, or -1
 * @property {SourceLine | undefined} place a line that was asked for, in place of the step's own
 * @property {number} speed
 * @property {string} theme empty to follow the system
 */

/** @typedef {(change: Partial<Position>) => void} Go */
