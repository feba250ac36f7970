// Makes what the changed code hands straight to a test wrong, yet of the same type.
'use strict'

const { callers } = require('./errors.cjs')

const WRONG = {
  more: { number: (n) => n + 1009, bigint: (n) => n + 1009n, string: (s) => `~${s}~`, boolean: (b) => !b },
  less: { number: (n) => -Math.abs(n) - 1009, bigint: (n) => -n - 1009n, string: () => '', boolean: (b) => !b }
}

function isData (value) {
  const prototype = value && typeof value === 'object' && Object.getPrototypeOf(value)
  return Boolean(prototype) && Object.getPrototypeOf(prototype) === null
}

exports.distortions = function (realm, plan, onChange) {
  const tests = new Set(plan.files.map((file) => `${plan.root}/${file}`))
  const goesToTest = () => tests.has(callers().filter((file) => !file.startsWith('node:'))[1])

  function wrong (value, depth) {
    const change = WRONG[plan.distortion][typeof value]
    if (change) {
      if (!Object.is(change(value), value)) onChange()
      return change(value)
    }
    // Only what a `return` names comes here, so it could have been something else.
    if (depth === 0 && (value === null || value === undefined)) {
      onChange()
      return '~'
    }
    if (depth > 6) return value
    if (Array.isArray(value)) {
      if (plan.distortion === 'more') return value.map((item) => wrong(item, depth + 1))
      if (value.length) onChange()
      return value.slice(0, 0)
    }
    if (!isData(value)) return value
    const copy = Object.create(Object.getPrototypeOf(value))
    for (const key of Object.keys(value)) copy[key] = wrong(value[key], depth + 1)
    return copy
  }

  return {
    returned: (value) => WRONG[plan.distortion] && goesToTest() ? wrong(value, 0) : value,
    thrown (error) {
      if (plan.distortion !== 'errors' || !goesToTest()) return error
      onChange()
      return new realm.URIError('~')
    }
  }
}
