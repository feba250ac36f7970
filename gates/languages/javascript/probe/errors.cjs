// Tells a failed assertion from a crash, whichever library made it.
'use strict'

const ASSERTION_NAME = /Assert(ion)?Error|ExpectationError|UnexpectedError/
const ASSERTION_TEXT = /^(Error: )?(expect[(.]|expected |plan expected|promise (resolved|rejected) |Snapshot .* mismatched|assert[.(])/i
const LANGUAGE_ERROR = /^(Type|Range|Reference|Syntax|URI)Error$/
const NO_MODULE = /Cannot find (module|package)|does not provide an export|Named export .* not found|Failed to (load|resolve) (url|import)/
const NO_NAME = /is not a (function|constructor)|Right-hand side of 'instanceof'|Class extends value undefined/
const TIMEOUT = /^(Error: |thrown: ")?(Timeout of \d+ms|Exceeded timeout|: Timeout - Async|Timeout - Async|(Test|Hook|test) timed out)/

// The files of the frames that called the probe, innermost first.
exports.callers = function () {
  const { prepareStackTrace, stackTraceLimit } = Error
  Error.prepareStackTrace = (_, frames) => frames
  Error.stackTraceLimit = 12
  const frames = new Error().stack
  Error.prepareStackTrace = prepareStackTrace
  Error.stackTraceLimit = stackTraceLimit
  // A stack asked for while another is being formatted comes as text.
  return (Array.isArray(frames) ? frames : [])
    .map((frame) => frame.getFileName() || '')
    .map((file) => file.startsWith('file://') ? decodeURIComponent(file.slice(7).split('?')[0]) : file)
    .filter((file) => file && !file.startsWith(__dirname))
}

// A private name that a runner has dropped must stop the run, or its tests would be misreported.
exports.requirePrivate = function (runner, owner, names) {
  const missing = names.find((name) => !(name in owner))
  if (missing) throw new Error(`Testwright needs \`${missing}\`, which this version of ${runner} lacks. Upgrade Testwright, or use an older ${runner}`)
}

function plain (text) {
  return String(text).replace(/\u001b\[[\d;]*m/g, '')
}

function thrownIn (files, stack, root) {
  const frames = stack.split('\n').filter((line) => /^\s+at /.test(line) && !/\(node:|at node:|<anonymous>\)/.test(line))
  const own = frames.find((frame) => !frame.includes('node_modules')) || ''
  return files.some((file) => own.includes(`${root}/${file}:`) || own.includes(encodeURI(`${root}/${file}:`)))
}

function statusOf (error, name, text, plan) {
  const stack = plain(error.stack || '')
  const byTest = thrownIn(plan.files, stack, plan.root)
  if (TIMEOUT.test(text)) return 'timed_out'
  if (ASSERTION_NAME.test(name) || error.matcherResult || ASSERTION_TEXT.test(text)) {
    if (plan.onBase && (NO_NAME.test(text) || NO_MODULE.test(text))) return 'missing'
    return thrownIn(plan.sources, stack, plan.root) ? 'crashed' : 'failed'
  }
  if (NO_MODULE.test(text) || (NO_NAME.test(text) && !thrownIn(plan.sources, stack, plan.root) && byTest)) return 'missing'
  const firstFrame = stack.split('\n').find((line) => /^\s+at /.test(line)) || ''
  // Where the code is wrong on purpose, a library's own error is its way of asserting.
  const byLibrary = firstFrame.includes('node_modules') && !LANGUAGE_ERROR.test(name)
  if (plan.wrongOnPurpose && byLibrary && byTest) return 'failed'
  return name === 'Error' && thrownIn(plan.files, firstFrame, plan.root) ? 'failed' : 'crashed'
}

exports.describeError = function (thrown, plan) {
  const error = thrown && typeof thrown === 'object' ? thrown : { message: String(thrown), name: '' }
  const name = String(error.name || '')
  const text = plain(error.message || error.stack || name).trim()
  const message = (name && name !== 'Error' && !text.startsWith(name) ? `${name}: ${text}` : text)
    .split(/\n\s+at |\nRequire stack:/)[0]
    .split(`${plan.root}/`).join('')
    .replace(/\/tmp\/[^\s'"]+/g, '<temporary>')
    .replace(/\n\s*\n/g, '\n')
  return { status: statusOf(error, name, text, plan), message: message.slice(0, 800) }
}
