// A thread of its own, since an endless loop keeps every timer of the main thread from firing.
'use strict'

const { Worker } = require('worker_threads')

const WATCH = `
const { state, events } = require('worker_threads').workerData
let seen, since
setInterval(() => {
  if (Atomics.load(state, 0) !== seen) [seen, since] = [Atomics.load(state, 0), performance.now()]
  const limit = Atomics.load(state, 1)
  if (limit && performance.now() - since > limit) {
    require('fs').appendFileSync(events, '{"timeout":true}\\n')
    process.kill(process.pid, 'SIGKILL')
  }
}, 200)
`

// Returns a function that allows so many seconds from now, or any time if given 0.
exports.startWatchdog = function (events) {
  const state = new Int32Array(new SharedArrayBuffer(8))
  new Worker(WATCH, { eval: true, workerData: { state, events }, execArgv: [], env: {} }).unref()
  return (seconds) => {
    Atomics.store(state, 1, seconds * 1000)
    Atomics.add(state, 0, 1)
  }
}
