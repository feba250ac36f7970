// Runs before each test file. Its hooks are declared first, so they enclose the file's own.
// It changes Vitest's tasks and reads its worker's private state, which no other file does.
import { createRequire } from 'node:module'
import { afterAll, beforeAll, beforeEach, onTestFinished, vi } from 'vitest'

const require = createRequire(import.meta.url)
const { requirePrivate } = require(`${process.env.TESTWRIGHT_PROBE}/errors.cjs`)
const { Recorder, plan, relative } = require(`${process.env.TESTWRIGHT_PROBE}/recorder.cjs`)
requirePrivate('Vitest', globalThis, ['__vitest_worker__'])

// Without isolation, one worker runs this for each of its files.
const recorder = process[Symbol.for('testwright')] || (process[Symbol.for('testwright')] = new Recorder())
recorder.attach(globalThis)
// Vitest's own `bail` skips the rest.
let stopped = false
recorder.stop = () => { stopped = true }

const ids = new Map()
const begun = new Set()
let file

function select (task, titles) {
  task.concurrent = false
  if (task.tasks) {
    const wanted = task.tasks.map((child) => select(child, [...titles, child.name])).includes(true)
    if (!wanted && task !== file) task.mode = 'skip'
    return wanted
  }
  const id = recorder.identify(relative(file.filepath), titles)
  const wanted = recorder.wants(id)
  if (wanted) ids.set(task, id)
  else task.mode = 'skip'
  return wanted
}

function errorAround (task) {
  const outer = task.suite || (task === file ? null : file)
  return outer && ((outer.result && outer.result.errors && outer.result.errors[0]) || errorAround(outer))
}

function prepareToRepeat (task) {
  // Vitest does not run a test again that has failed.
  Object.assign(task.result, { state: 'pass', errors: undefined })
  if (recorder.rounds.isNeeded(ids.get(task))) return
  for (const [other, id] of ids) if (!recorder.rounds.isNeeded(id)) other.mode = 'skip'
}

// Which argument holds the file depends on Vitest's version.
beforeAll(function () {
  file = [...arguments].find((given) => given && Array.isArray(given.tasks))
  if (!plan.files.includes(relative(file.filepath))) file.tasks.length = 0
  select(file, [])
  recorder.arrange(file.tasks, (task) => ids.get(task) || '', (task) => task.tasks)
  if (plan.rounds) recorder.repeat(file.tasks, (task) => ids.get(task) || '', (task) => task.tasks)
  recorder.loaded()
})

beforeEach(({ task }) => {
  begun.add(task)
  recorder.begin(ids.get(task))
  onTestFinished(() => {
    const { state, errors, pending } = task.result
    const passed = state === 'pass' && !pending && !task.fails
    recorder.end(state === 'fail' ? { error: errors[0] } : passed ? 'passed' : 'skipped')
    if (plan.rounds) prepareToRepeat(task)
  })
})

afterAll(() => {
  recorder.end('skipped')
  for (const [task, id] of ids) {
    if (errorAround(task)) recorder.blame(id, errorAround(task))
    else if (!begun.has(task) && !stopped) recorder.skipped(id)
  }
  // Vitest undoes these before the next test, if told to, rather than after the last.
  const { config } = globalThis.__vitest_worker__
  if (config.restoreMocks) vi.restoreAllMocks()
  if (config.unstubEnvs) vi.unstubAllEnvs()
  if (config.unstubGlobals) vi.unstubAllGlobals()
  if (recorder.observer) recorder.observer.ownRealm = config.isolate !== false
  recorder.finish()
  recorder.allow(0)
})
