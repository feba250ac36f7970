// Starts the project's own Vitest, with its own settings and one more set-up file.
// Laid into the package's folder, from where `vitest` resolves.
import { createRequire } from 'node:module'
import path from 'node:path'
import { fileURLToPath } from 'node:url'
import * as api from 'vitest/node'

const require = createRequire(import.meta.url)
const { emit, plan, relative } = require(`${process.env.TESTWRIGHT_PROBE}/recorder.cjs`)
const { describeError } = require(`${process.env.TESTWRIGHT_PROBE}/errors.cjs`)

const { filter, options } = api.parseCLI(['vitest', 'run', ...process.argv.slice(2)])
const NO_LIMIT = 2 ** 31 - 2
Object.assign(process.env, { TEST: 'true', VITEST: 'true', NODE_ENV: process.env.NODE_ENV || 'test' })
const vitest = await api.createVitest('test', {
  ...options,
  watch: false,
  ui: false,
  coverage: { enabled: false },
  typecheck: { enabled: false },
  reporters: ['dot'],
  passWithNoTests: true,
  fileParallelism: false,
  bail: plan.stopAtFailure ? 1 : 0
})
const specifications = await (vitest.globTestSpecifications || vitest.globTestFiles).call(vitest, filter)
const found = specifications.map((spec) => relative(spec.moduleId || spec[1]))
if (plan.list) {
  emit({ listed: found })
  process.exit(0)
}

for (const project of vitest.projects) {
  const { config } = project
  // The installed packages are linked from outside the tree, where Vite would refuse to read.
  const vite = project.vite || project.server
  vite.config.server.fs.strict = false
  config.setupFiles.unshift(fileURLToPath(new URL('vitest-setup.mjs', import.meta.url)))
  if (!plan.asConfigured) Object.assign(config, { testTimeout: NO_LIMIT, hookTimeout: NO_LIMIT, retry: 0 })
}
const wanted = plan.files.filter((file) => found.includes(file))
if (wanted.length) await vitest.start(wanted.map((file) => path.join(plan.root, file)))
for (const file of vitest.state.getFiles()) {
  const [error] = (file.result && file.result.errors) || []
  if (error && !file.tasks.length) emit({ loadError: relative(file.filepath), ...describeError(error, plan) })
}
await vitest.close()
process.exit()
