// Runs each loaded test once for every round, where a round is a planted bug or a random seed.
// A result counts only if the test behaves the same when repeated. Other rounds get a process each.
'use strict'

const { readFileSync } = require('fs')

const PLAIN = { bug: 0 }
const passed = (result) => result.status === 'passed'

exports.Rounds = class Rounds {
  constructor (plan, emit) {
    this.emit = emit
    this.all = plan.rounds.map((round, number) => ({ ...round, number, tests: new Set(round.tests) }))
    this.ranOutsideTests = new Set()
    this.hits = new Map()
    // Vitest gives each file a process, and the earlier ones may have settled some rounds.
    const settled = readFileSync(plan.events, 'utf8').matchAll(/^\{"(?:over|unsure)":(\d+)\}$/gm)
    this.over = new Set([...settled].map((found) => Number(found[1])))
  }

  of (id) {
    const test = id.replace(/#\d+$/, '')
    return this.all.filter((round) => !this.over.has(round.number) && (round.tests.has(id) || round.tests.has(test)))
  }

  mostTurns (id) {
    return 2 + 2 * this.of(id).length
  }

  // The round for the test's next run, or nothing if it needs no more.
  turn (id) {
    if (this.id !== id) {
      this.id = id
      this.turns = this.turnsOf(id)
      this.next = this.turns.next().value
    }
    if (this.next) this.emit({ trying: this.next.bug ? this.next.number : null })
    return this.next
  }

  isNeeded (id) {
    return this.id === id ? Boolean(this.next) : this.of(id).length > 0
  }

  hit (place, isInTest) {
    if (isInTest) this.hits.set(place, (this.hits.get(place) || 0) + 1)
    else this.ranOutsideTests.add(place)
  }

  take (result) {
    this.emit({ trying: null })
    const path = [...this.hits].join()
    this.hits.clear()
    this.next = this.turns.next({ ...result, path }).value
  }

  settle (how, rounds) {
    for (const { number } of rounds) {
      this.over.add(number)
      this.emit({ [how]: number })
    }
  }

  * turnsOf (id) {
    // What such a function did as the file loaded cannot be done again with the bug switched on.
    this.settle('unsure', this.of(id).filter((round) => this.ranOutsideTests.has(`${round.path}:${round.line}`)))
    const rounds = this.of(id)
    if (!rounds.length) return
    const [first, second] = [yield PLAIN, yield PLAIN]
    // Another path on the second run means that something is remembered, which could hide a bug.
    if (!passed(first) || !passed(second) || first.spawns || first.path !== second.path) {
      return this.settle('unsure', rounds)
    }
    for (const [done, round] of rounds.entries()) {
      const result = yield round
      if (!passed(result) && !passed(yield PLAIN)) return this.settle('unsure', rounds.slice(done))
      this.emit({ round: round.number, result: { ...result, lines: {}, path: undefined } })
      if (!passed(result) && round.stop) this.settle('over', [round])
    }
  }
}
