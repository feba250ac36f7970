// Loaded by `mocha --require`. Mocha reads its own settings, and this picks the files and tests.
// It replaces methods of Mocha's classes and reads private fields, which no other file does.
'use strict'

const path = require('path')
const { requirePrivate } = require('./errors.cjs')
const { Recorder, emit, plan, relative } = require('./recorder.cjs')

const Mocha = require.cache[Object.keys(require.cache).find((file) => /\/mocha\/lib\/mocha\.c?js$/.test(file))].exports
requirePrivate('Mocha', Mocha.prototype, ['loadFiles'])
requirePrivate('Mocha', Mocha.Runnable.prototype, ['timeout', 'retries'])
const { loadFiles, loadFilesAsync } = Mocha.prototype
const recorder = new Recorder()
const ids = new Map()
const unloaded = new Set()
recorder.attach(globalThis)

function filesToLoad (mocha) {
  const found = mocha.files.map((file) => relative(path.resolve(file)))
  if (plan.list) {
    emit({ listed: found })
    process.exit(0)
  }
  const wanted = plan.files.filter((file) => found.includes(file))
  const support = found.filter((file) => plan.support.includes(file) && !wanted.includes(file))
  return [...support, ...wanted].map((file) => path.join(plan.root, file))
}

function failed (file, error) {
  unloaded.add(file)
  if (plan.files.includes(relative(file))) return recorder.loadFailed(relative(file), error)
  throw error
}

Mocha.prototype.loadFiles = function () {
  for (const file of filesToLoad(this)) {
    this.files = [file]
    try { loadFiles.call(this) } catch (error) { failed(file, error) }
  }
}

if (loadFilesAsync) {
  Mocha.prototype.loadFilesAsync = async function (...given) {
    for (const file of filesToLoad(this)) {
      this.files = [file]
      try { await loadFilesAsync.apply(this, given) } catch (error) { failed(file, error) }
    }
    this.files = []
  }
}

function identify (suite, titles) {
  suite.tests = suite.tests.filter((test) => test.file && !unloaded.has(test.file))
  for (const test of suite.tests) ids.set(test, recorder.identify(relative(test.file), [...titles, test.title]))
  for (const inner of suite.suites) identify(inner, [...titles, inner.title])
}

function select (suite) {
  suite.tests = suite.tests.filter((test) => recorder.wants(ids.get(test)))
  suite.bail(false)
  recorder.arrange(suite.tests, (test) => ids.get(test), () => null)
  recorder.arrange(suite.suites, (test) => ids.get(test), (node) => node.tests && [...node.tests, ...node.suites])
  suite.suites.forEach(select)
}

function listen (runner) {
  const leaving = []
  const begun = new Set()
  let running, outcome
  const settle = () => {
    if (running) recorder.end(outcome || 'skipped')
    running = outcome = null
  }
  runner.on('suite', () => { settle(); leaving.push(recorder.enterSuite()) })
  runner.on('suite end', () => { settle(); leaving.pop()() })
  runner.on('test', (test) => {
    settle()
    if (!ids.has(test)) return
    begun.add(running = test)
    recorder.begin(ids.get(test))
  })
  runner.on('pass', () => { outcome = outcome || 'passed' })
  runner.on('pending', (test) => test === running || recorder.skipped(ids.get(test)))
  runner.on('fail', (what, error) => {
    if (what === running || (running && what.type === 'test' && !ids.has(what))) {
      outcome = { error }
      return
    }
    const last = running
    settle()
    if (ids.has(what)) return recorder.blame(ids.get(what), error)
    if (last) recorder.blame(ids.get(last), error)
    if (what.type === 'hook' && what.title.includes('before all')) {
      what.parent.eachTest((test) => begun.has(test) || recorder.blame(ids.get(test), error))
    }
  })
  runner.on('end', () => recorder.finish())
}

const runSuites = Mocha.Runner.prototype.run
Mocha.Runner.prototype.run = function (...given) {
  requirePrivate('Mocha', this, ['_grep', '_invert'])
  identify(this.suite, [])
  select(this.suite)
  this.grep(this._grep, this._invert) // This makes Mocha count the tests again.
  listen(this)
  return runSuites.apply(this, given)
}

// The watchdog keeps the time, allowing for a busy machine, and a retry would hide a flaky test.
if (!plan.asConfigured) {
  const { timeout } = Mocha.Runnable.prototype
  Mocha.Runnable.prototype.timeout = function (...given) {
    return given.length ? timeout.apply(this, given) : 2 ** 31 - 2
  }
  Mocha.Runnable.prototype.retries = function (...given) {
    return given.length ? this : 0
  }
}
