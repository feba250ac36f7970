// The clock and the randomness that the tests see.
'use strict'

const crypto = require('crypto')
const { syncBuiltinESMExports } = require('module')
const { callers } = require('./errors.cjs')

const RUNNERS = /node_modules\/(@?jest|@?vitest|mocha|source-map|stack-utils|ts-node|tsx|typescript|@babel|write-file-atomic)|^node:/
const DRAWS = ['randomBytes', 'randomInt', 'randomUUID', 'randomFillSync']

exports.shiftClock = function (realm, days) {
  if (!days) return
  const Real = realm.Date
  const realNow = Real.now
  const now = () => realNow() + Math.round(days * 86400000)
  Real.now = now
  realm.Date = Real.prototype.constructor = new Proxy(Real, {
    construct: (target, given, kind) => Reflect.construct(target, given.length ? given : [now()], kind),
    apply: () => new Real(now()).toString()
  })
}

// Returns a function that starts the sequence anew for a test.
exports.seedRandomness = function (realm, plan, onDraw) {
  let state = 0
  const reseed = (name, seed = plan.seed) => {
    state = crypto.createHash('sha256').update(`${seed}:${name}`).digest().readUInt32LE(0)
  }
  const drawn = (flag) => {
    if (plan.observe && !RUNNERS.test(callers()[0] || 'node:')) onDraw(flag)
  }
  const mix = (bits, factor) => Math.imul(bits ^ (bits >>> 16), factor)
  realm.Math.random = function random () {
    drawn('random')
    state = (state + 0x9e3779b9) | 0
    return (mix(mix(mix(state, 0x85ebca6b), 0xc2b2ae35), 1) >>> 0) / 2 ** 32
  }
  if (plan.observe) {
    const web = Object.getPrototypeOf(crypto.webcrypto)
    for (const [owner, name] of [...DRAWS.map((name) => [crypto, name]), [web, 'getRandomValues'], [web, 'randomUUID']]) {
      owner[name] = new Proxy(owner[name], { apply: (...call) => { drawn(name === 'randomInt' ? 'random' : 'draws_ids'); return Reflect.apply(...call) } })
    }
    syncBuiltinESMExports()
  }
  // A runner names its temporary files at random, and processes share its cache.
  reseed(plan.events)
  return reseed
}
