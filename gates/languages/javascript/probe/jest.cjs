// Jest's `testRunner`, around the one that the project uses. It runs outside the tests' context.
// It changes jest-circus's private state and wraps Jest's module loader, which no other file does.
'use strict'

const { requirePrivate } = require('./errors.cjs')
const { Recorder, plan, relative } = require('./recorder.cjs')

const recorder = new Recorder()
const NO_LIMIT = 2 ** 31 - 2

function prepareToRepeat (test, id, realm) {
  test.errors = []
  if (!recorder.rounds.turn(id)) test.mode = 'skip'
  // Snapshots are numbered within a test, and a repeat has to start from the first again.
  realm[Symbol.for('$$jest-matchers-object')]?.state?.snapshotState?.clear?.()
}

function circusListener (file, realm) {
  const ids = new Map()
  const leaving = []
  const testsIn = (block) => block.children ? block.children.flatMap(testsIn) : [block]
  const titlesOf = (node) => node.parent ? [...titlesOf(node.parent), node.name] : []
  const first = (errors) => Array.isArray(errors[0]) ? errors[0][0] || errors[0][1] : errors[0]
  return (event, state) => {
    const { test } = event
    if (event.name === 'run_start') {
      requirePrivate('Jest', state, ['rootDescribeBlock'])
      const root = state.rootDescribeBlock
      for (const each of testsIn(root)) ids.set(each, recorder.identify(file, titlesOf(each)))
      for (const [each, id] of ids) {
        requirePrivate('Jest', each, ['mode', 'timeout', 'errors'])
        each.concurrent = false
        if (!plan.asConfigured) each.timeout = NO_LIMIT
        if (!recorder.wants(id)) each.mode = 'skip'
      }
      recorder.arrange(root.children, (each) => ids.get(each), (node) => node.children)
      if (plan.rounds) recorder.repeat(root.children, (each) => ids.get(each), (node) => node.children)
    } else if (event.name === 'run_describe_start') {
      leaving.push(recorder.enterSuite())
    } else if (event.name === 'run_describe_finish') {
      leaving.pop()()
    } else if (event.name === 'test_start' && recorder.wants(ids.get(test))) {
      if (plan.rounds) prepareToRepeat(test, ids.get(test), realm)
      recorder.begin(ids.get(test))
    } else if (event.name === 'test_skip' || event.name === 'test_todo') {
      recorder.end('skipped')
    } else if (event.name === 'test_done') {
      recorder.end(test.errors.length ? { error: first(test.errors) } : test.failing ? 'skipped' : 'passed')
    } else if (event.name === 'hook_failure' && event.hook.type === 'afterAll') {
      for (const each of testsIn(event.describeBlock)) if (each.mode !== 'skip') recorder.blame(ids.get(each), event.error)
    } else if (event.name === 'run_finish') {
      recorder.finish()
    }
  }
}

// Jasmine was the default runner before Jest 27.
function listenToJasmine (jasmine, file) {
  const env = jasmine.getEnv()
  const ids = new Map()
  const leaving = []
  const identify = (node, titles) => {
    if (node.children) return node.children.forEach((child) => identify(child, [...titles, child.description]))
    ids.set(node.id, recorder.identify(file, titles))
    if (!recorder.wants(ids.get(node.id))) node.disable()
  }
  const { execute } = env
  env.execute = function (runnables, top) {
    identify(top || env.topSuite(), [])
    return execute.call(this, runnables, top)
  }
  env.addReporter({
    jasmineStarted: () => recorder.loaded(),
    suiteStarted: () => { leaving.push(recorder.enterSuite()) },
    suiteDone: () => { leaving.pop()() },
    specStarted: (spec) => { if (recorder.wants(ids.get(spec.id))) recorder.begin(ids.get(spec.id)) },
    specDone (spec) {
      const [failure] = spec.failedExpectations
      recorder.end(failure ? { error: failure.error || failure } : spec.status === 'passed' ? 'passed' : 'skipped')
    },
    jasmineDone: () => recorder.finish()
  })
}

module.exports = async function (globalConfig, config, environment, runtime, testPath, ...rest) {
  const file = relative(testPath)
  const runner = require(require('path').resolve(plan.root, plan.jestRunner))
  recorder.attach(environment.global)
  if (recorder.observer) recorder.observer.willBeRestored = (value) => config.restoreMocks && environment.moduleMocker.isMockFunction(value)
  if (recorder.observer) recorder.observer.ownRealm = true
  if (plan.jestRunner.includes('jasmine2')) {
    // Jasmine is made after this call and before the test file loads.
    const { requireModule } = runtime
    runtime.requireModule = function (from, ...others) {
      if (from === testPath && !others[0]) listenToJasmine(environment.global.jasmine, file)
      return requireModule.call(this, from, ...others)
    }
  } else {
    const own = environment.handleTestEvent && environment.handleTestEvent.bind(environment)
    const listener = circusListener(file, environment.global)
    environment.handleTestEvent = (event, state) => {
      listener(event, state)
      return own && own(event, state)
    }
  }
  const settings = plan.asConfigured ? globalConfig : { ...globalConfig, testTimeout: NO_LIMIT }
  try {
    return await (runner.default || runner)(settings, config, environment, runtime, testPath, ...rest)
  } catch (error) {
    recorder.loadFailed(file, error)
    throw error
  } finally {
    recorder.allow(plan.startSeconds)
  }
}
