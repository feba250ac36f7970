// What a test leaves behind, and whether it reads the text of the code under test.
'use strict'

const childProcess = require('child_process')
const fs = require('fs')
const path = require('path')
const { syncBuiltinESMExports } = require('module')
const { callers } = require('./errors.cjs')

const { readdirSync, readFileSync, lstatSync } = fs
const NOT_LITTER = new Set(['node_modules', '.git', '.cache', '.nyc_output'])
const BUILT_INS = ['Object', 'Array', 'String', 'Number', 'Function', 'Promise', 'Date', 'Error', 'Math', 'JSON', 'console']
const TIME = new Set(['Date', 'setTimeout', 'setInterval'])

function spy (owner, name, onCall) {
  owner[name] = new Proxy(owner[name], {
    apply (target, self, given) {
      onCall(...given)
      return Reflect.apply(target, self, given)
    }
  })
}

exports.watchSpawns = function (onSpawn) {
  const unlessCompiler = (what) => /esbuild/.test(what && (what.file || what)) || onSpawn()
  spy(childProcess.ChildProcess.prototype, 'spawn', unlessCompiler)
  for (const name of ['spawnSync', 'execSync', 'execFileSync']) spy(childProcess, name, unlessCompiler)
  syncBuiltinESMExports()
}

function listFiles (folder, found = new Map()) {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const file = path.join(folder, entry.name)
    if (NOT_LITTER.has(entry.name)) continue
    found.set(file, entry.isDirectory() ? 0 : lstatSync(file).mtimeMs)
    if (entry.isDirectory()) listFiles(file, found)
  }
  return found
}

// Getters are not called: Node loads many of its globals on first use.
function valuesOf (object) {
  return new Map(Object.entries(Object.getOwnPropertyDescriptors(object)).map(([key, about]) => [key, about.get || about.value]))
}

exports.Observer = class Observer {
  constructor (realm, plan, note) {
    Object.assign(this, { realm, plan, modules: [], snapshots: new Map(), started: false })
    this.testText = plan.files.map((file) => readFileSync(path.join(plan.root, file), 'utf8')).join('\n')
    const sources = new Set(plan.sources.map((file) => path.join(plan.root, file)))
    const byProject = () => {
      const caller = callers().find((file) => !/^node:(internal\/)?(fs|util)/.test(file)) || ''
      return caller.startsWith(plan.root) && !caller.includes('node_modules') && !sources.has(caller)
    }
    const onRead = (file) => {
      const name = file && file.pathname ? decodeURIComponent(file.pathname) : file
      if (typeof name === 'string' && sources.has(path.resolve(name)) && byProject()) note('reads_source')
    }
    for (const name of ['readFileSync', 'readFile', 'createReadStream']) spy(fs, name, onRead)
    spy(fs.promises, 'readFile', onRead)
    syncBuiltinESMExports()
    const prototype = realm.Function.prototype
    prototype.toString = new Proxy(prototype.toString, {
      apply (target, self) {
        const text = Reflect.apply(target, self, [])
        if (plan.sources.some((file) => text.includes(`"${file}"`)) && byProject()) note('reads_source')
        return text
      }
    })
  }

  watchModule (file, read) {
    this.modules.push([file, read])
    if (this.started) this.rememberModule(file, read)
  }

  rememberModule (file, read) {
    for (const exported of read()) this.remember(exported, file, 2)
  }

  remember (object, name, depth, always = false) {
    if (Object(object) !== object || this.snapshots.has(object)) return
    const values = valuesOf(object)
    this.snapshots.set(object, { name, values, always })
    if (depth) for (const [key, value] of values) this.remember(value, `${name}.${key}`, depth - 1)
  }

  start () {
    const { realm, plan } = this
    this.started = true
    this.files = listFiles(plan.root)
    this.folder = process.cwd()
    this.remember(realm, 'globalThis', 0)
    this.remember(realm.process.env, 'process.env', 0, true)
    for (const name of BUILT_INS) {
      this.remember(realm[name], name, 0)
      this.remember(realm[name].prototype, `${name}.prototype`, 0, true)
    }
    for (const [name, module] of Object.entries({ fs, os: require('os'), child_process: childProcess })) this.remember(module, name, 0)
    for (const [file, read] of this.modules) this.rememberModule(file, read)
    for (const [file, module] of Object.entries(require.cache)) {
      if (file.startsWith(plan.root) && !file.includes('node_modules')) this.remember(module.exports, path.relative(plan.root, file), 2)
    }
  }

  // Code under test may keep counters and caches. Only what the test itself sets is its leak.
  isSetByTest (key) {
    const word = key.replace(/[^\w]/g, '\\$&')
    return new RegExp(`\\.${word}\\s*[-+]?=[^=]|['"\`]${word}['"\`]|delete [\\w.]*\\.${word}\\b|assign\\([^)]*\\b${word}\\b`).test(this.testText)
  }

  finish () {
    const leaks = this.folder === process.cwd() ? [] : ['the working folder']
    for (const [object, { name, values, always }] of this.snapshots) {
      // Where each file has globals of its own, no other file can meet these.
      if (this.ownRealm && (object === this.realm || BUILT_INS.includes(name))) continue
      const now = valuesOf(object)
      for (const key of new Set([...values.keys(), ...now.keys()])) {
        const [before, after] = [values.get(key), now.get(key)]
        const isLazyGlobal = object === this.realm && typeof before === 'function' && /^get\b/.test(before.name)
        const excused = this.willBeRestored && this.willBeRestored(after)
        if (Object.is(before, after) || isLazyGlobal || excused) continue
        if (always || (object === this.realm && TIME.has(key)) || this.isSetByTest(key)) leaks.push(`${name}.${key}`)
      }
    }
    const now = listFiles(this.plan.root)
    const touched = [...new Set([...this.files.keys(), ...now.keys()])].filter((file) => now.get(file) !== this.files.get(file))
    return { leaks, litter: touched.map((file) => path.relative(this.plan.root, file)).slice(0, 20) }
  }
}
