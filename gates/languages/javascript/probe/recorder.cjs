// Runs beside a repository's tests: decides which of them run, and writes down what each did.
// Every event is written at once, so that a test which ends the process cannot hide the others.
'use strict'

const { openSync, readFileSync, writeSync } = require('fs')
const path = require('path')
const { describeError } = require('./errors.cjs')
const { seedRandomness, shiftClock } = require('./conditions.cjs')
const { distortions } = require('./distort.cjs')
const { Observer, watchSpawns } = require('./observe.cjs')
const { Rounds } = require('./rounds.cjs')
const { startWatchdog } = require('./watchdog.cjs')

// Whichever test comes first pays for the modules that load on first use.
const WARM_UP_SECONDS = 3
const BETWEEN_TESTS_SECONDS = 10
const SKIPPED = { status: 'skipped', message: 'it is skipped, or expected to fail' }

const { parse, stringify } = JSON
const clock = process.hrtime.bigint
const exit = process.reallyExit.bind(process)

const plan = parse(readFileSync(process.env.TESTWRIGHT_PLAN, 'utf8'))
plan.root = require('fs').realpathSync(process.env.TESTWRIGHT_ROOT)
const events = openSync(plan.events, 'a')
const ranks = plan.only && new Map(plan.only.map((id, rank) => [id, rank]))
const testOf = (id) => id.replace(/#\d+$/, '')

function emit (event) {
  writeSync(events, stringify(event) + '\n')
}

function relative (file) {
  return path.relative(plan.root, file.replace(/^file:\/\//, ''))
}

function siteOf (file, titles) {
  const fits = (site) => {
    const tail = titles.slice(-site.patterns.length)
    return tail.length === site.patterns.length &&
      site.patterns.every((pattern, i) => new RegExp(`^(?:${pattern})$`).test(tail[i]))
  }
  // Sites come with the most specific first. One in a helper knows only its last titles.
  const sites = plan.sites[file] || []
  return sites.find((site) => site.patterns.length === titles.length && fits(site)) ||
    sites.find((site) => site.repeats && fits(site))
}

class Recorder {
  constructor () {
    this.counts = new Map()
    this.importLines = {}
    this.marks = new Set()
    this.hookLines = {}
    this.lines = this.importLines
    this.current = null
    this.rounds = plan.rounds && new Rounds(plan, emit)
    this.allow = startWatchdog(plan.events)
    this.allow(plan.startSeconds)
    watchSpawns(() => this.note('spawns'))
  }

  // `realm` is the global object that the tests see.
  attach (realm) {
    this.realm = realm
    this.lines = this.importLines
    this.hookLines = {}
    this.allow(plan.startSeconds)
    this.reseed = seedRandomness(realm, plan, (flag) => this.note(flag))
    shiftClock(realm, plan.daysAhead)
    this.observer = plan.observe ? new Observer(realm, plan, (flag) => this.note(flag)) : null
    const value = this.probe = {
      bug: 0,
      hit: (file, line) => {
        if (this.rounds) this.rounds.hit(`${file}:${line}`, Boolean(this.current))
        return (this.lines[file] || (this.lines[file] = new Set())).add(line)
      },
      ran: (file, mark) => this.ran(file, mark),
      exposes: (file, read) => this.observer && this.observer.watchModule(file, read),
      ...distortions(realm, plan, () => this.note('distorted'))
    }
    for (const scope of [realm, globalThis]) {
      Object.defineProperty(scope, '__testwright', { value, configurable: true })
    }
  }

  // Code in a test file counts whenever it runs, also in a hook after the last test.
  ran (file, mark) {
    if (this.marks.has(`${mark}${file}`)) return
    this.marks.add(`${mark}${file}`)
    emit({ ran: { [file]: [mark] } })
  }

  note (flag) {
    if (this.current) this.current[flag] = true
  }

  // Call once for every test, in the order of declaration.
  identify (file, titles) {
    const site = siteOf(file, titles)
    const spoken = titles.map((title) => title.trim().replace(/\s+/g, ' ')).join('::')
    const test = `${file}::${site ? site.name : spoken.replace(/#\d+$/, '($&)')}`
    const number = this.counts.get(test) || 0
    this.counts.set(test, number + 1)
    const id = number || (site && site.repeats) ? `${test}#${number}` : test
    if (this.rank(id) !== undefined) emit({ found: id })
    return id
  }

  rank (id) {
    if (!ranks) return 0
    return ranks.has(id) ? ranks.get(id) : ranks.get(testOf(id))
  }

  wants (id) {
    if (this.rank(id) === undefined) return false
    if (plan.firstOnly) this.first = this.first || testOf(id)
    return !plan.firstOnly || this.first === testOf(id)
  }

  // Sorts a runner's tree of suites and tests in place, and returns its earliest rank.
  arrange (nodes, idOf, childrenOf) {
    const rankOf = (node) => {
      const rank = childrenOf(node) ? this.arrange(childrenOf(node), idOf, childrenOf) : this.rank(idOf(node))
      return rank === undefined ? Number.MAX_SAFE_INTEGER : rank
    }
    const order = new Map(nodes.map((node) => [node, rankOf(node)]))
    if (!plan.asConfigured) nodes.sort((a, b) => order.get(a) - order.get(b))
    return Math.min(Number.MAX_SAFE_INTEGER, ...order.values())
  }

  // Repeats each test in a runner's tree of suites, once for every turn that its rounds may take.
  repeat (nodes, idOf, childrenOf) {
    for (const node of nodes.splice(0)) {
      if (childrenOf(node)) this.repeat(childrenOf(node), idOf, childrenOf)
      nodes.push(...Array(childrenOf(node) ? 1 : this.rounds.mostTurns(idOf(node))).fill(node))
    }
  }

  loaded () {
    if (this.lines !== this.importLines) return
    this.lines = this.hookLines
    emit({ importLines: listed(this.importLines) })
    this.allow(plan.seconds + BETWEEN_TESTS_SECONDS)
    if (this.observer) this.observer.start()
  }

  loadFailed (file, error) {
    emit({ loadError: file, ...describeError(error, plan) })
  }

  // What a suite's own hooks run counts for each of its tests. Returns the way to leave it.
  enterSuite () {
    this.loaded()
    const outer = this.hookLines
    this.lines = this.hookLines = copied(outer)
    return () => { this.lines = this.hookLines = outer }
  }

  begin (id) {
    this.loaded()
    const round = this.rounds ? this.rounds.turn(id) : {}
    if (!round) return
    this.probe.bug = round.bug
    emit({ begin: id })
    this.current = { id }
    this.started = clock()
    this.lines = copied(this.hookLines)
    this.reseed(id, round.seed)
    this.allow(plan.seconds + WARM_UP_SECONDS)
  }

  // `outcome` is `passed`, `skipped`, or `{ error }`.
  end (outcome) {
    if (!this.current) return
    const result = outcome === 'passed' ? { status: outcome } : outcome === 'skipped' ? SKIPPED : describeError(outcome.error, plan)
    const seconds = Number(clock() - this.started) / 1e9
    const whole = { ...this.current, ...result, seconds, lines: listed(this.lines) }
    if (this.rounds) this.rounds.take(whole)
    else emit({ case: whole })
    this.probe.bug = 0
    this.current = null
    this.lines = this.hookLines
    this.allow(plan.seconds + BETWEEN_TESTS_SECONDS)
    if (plan.stopAtFailure && outcome.error !== undefined) this.stop()
  }

  skipped (id) {
    emit({ case: { id, ...SKIPPED } })
  }

  // For an error outside the test's own body, as in a suite's hook.
  blame (id, error) {
    const { status, message } = describeError(error, plan)
    emit({ case: { id, status: status === 'failed' ? 'crashed' : status, message } })
  }

  stop () {
    exit(1)
  }

  finish () {
    this.loaded()
    if (this.observer) emit({ left: this.observer.finish() })
    emit({ importLines: listed(this.importLines) })
  }
}

function copied (lines) {
  return Object.fromEntries(Object.entries(lines).map(([file, seen]) => [file, new Set(seen)]))
}

function listed (lines) {
  return Object.fromEntries(Object.entries(lines).map(([file, seen]) => [file, [...seen]]))
}

module.exports = { Recorder, emit, plan, relative }
