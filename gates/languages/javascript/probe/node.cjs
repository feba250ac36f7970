// Loaded by `node --require` before one test file, which is how `node --test` runs each too.
// node:test can neither select by position nor report as it goes, so its Test class is wrapped.
// That class is private, and no other file uses it.
'use strict'

const { createHook } = require('async_hooks')
const { requirePrivate } = require('./errors.cjs')

function wrap (Test, recorder, plan) {
  requirePrivate('Node.js', Test.prototype, ['run', 'postRun', 'start', 'hasConcurrency'])
  const [file] = plan.files
  const { run, postRun } = Test.prototype
  const kindOf = (test) => test.constructor.name
  const isCase = (test) => Boolean(test.parent) && !['Suite', 'TestHook'].includes(kindOf(test)) &&
    (!test.parent.parent || isSuite(test.parent))
  const isSuite = (test) => kindOf(test) === 'Suite' && (!test.parent.parent || isSuite(test.parent))
  const titlesOf = (test) => test.parent ? [...titlesOf(test.parent), test.name] : []
  const ids = new Map()
  const leaving = new Map()
  let running

  function causeOf (test) {
    const inner = test.error && test.error.failureType === 'subtestsFailed' && test.subtests.find((sub) => sub.error && !sub.isTodo)
    if (inner) return causeOf(inner)
    return test.error && test.error.cause !== undefined ? test.error.cause : test.error
  }

  function blameAll (suite, error) {
    for (const test of suite.subtests) {
      if (kindOf(test) === 'Suite') blameAll(test, error)
      else if (recorder.wants(idOf(test))) recorder.blame(idOf(test), error)
    }
  }

  function idOf (test) {
    if (!ids.has(test)) ids.set(test, recorder.identify(file, titlesOf(test)))
    return ids.get(test)
  }

  const { hasConcurrency, start } = Test.prototype
  Test.prototype.hasConcurrency = function () {
    if (!this.parent || isSuite(this)) this.concurrency = 1
    return hasConcurrency.call(this)
  }

  Test.prototype.start = function (...given) {
    requirePrivate('Node.js', this, ['parent', 'subtests', 'fn', 'skipped', 'isTodo', 'passed', 'error'])
    if (isCase(this)) idOf(this)
    return start.apply(this, given)
  }

  Test.prototype.run = function (...given) {
    if (kindOf(this) === 'TestHook' && this.parentTest && this.parentTest.parent && !running) {
      if (!leaving.has(this.parentTest)) leaving.set(this.parentTest, recorder.enterSuite())
    } else if (isCase(this) && recorder.wants(idOf(this))) {
      running = this
      recorder.begin(idOf(this))
    } else if (isCase(this)) {
      Object.assign(this, { fn () {}, skipped: true, plan: null, expectedAssertions: undefined })
    }
    return run.apply(this, given)
  }

  Test.prototype.postRun = function (...given) {
    if (this === running) {
      // Here node:test is about to fail a test whose subtests failed or were left unfinished.
      const spoiled = this.subtests.find((sub) => !sub.isTodo && (!sub.finished || !sub.passed))
      const error = this.error ? causeOf(this) : spoiled && (causeOf(spoiled) || 'A subtest was not awaited.')
      running = null
      recorder.end(this.skipped || this.isTodo ? 'skipped' : this.error || spoiled ? { error } : 'passed')
    } else if (kindOf(this) === 'Suite' && isSuite(this)) {
      if (leaving.has(this)) leaving.get(this)()
      if (this.error && this.error.failureType !== 'subtestsFailed') {
        if (this.subtests.length) blameAll(this, causeOf(this))
        else recorder.loadFailed(file, causeOf(this))
      }
    }
    return postRun.apply(this, given)
  }
  return () => ids.size > 0
}

// A process or thread that a test starts inherits the option that loaded this file.
if (require('worker_threads').isMainThread) {
  process.execArgv.splice(process.execArgv.indexOf(__filename) - 1, 2)
  const { Recorder, plan } = require('./recorder.cjs')
  const recorder = new Recorder()
  recorder.attach(globalThis)
  let hasTests = () => false
  const hook = createHook({
    init (_id, type, _trigger, resource) {
      if (type !== 'Test') return
      hook.disable()
      hasTests = wrap(resource.constructor, recorder, plan)
    }
  }).enable()
  process.on('uncaughtExceptionMonitor', (error) => hasTests() || recorder.loadFailed(plan.files[0], error))
  process.on('exit', () => recorder.finish())
}
