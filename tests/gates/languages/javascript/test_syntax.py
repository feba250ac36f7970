import json
import subprocess

import pytest

from gates.contract.language import Role
from gates.contract.mutants import MutantKind
from gates.languages.javascript import instrument
from gates.languages.javascript.language import JAVASCRIPT
from gates.languages.javascript.tree import parse
from gates.values import TestFile
from tests.repos import source
from tests.workspaces import changed

SYNTAX = JAVASCRIPT.syntax
AWKWARD = source("""
    #!/usr/bin/env node
    'use strict'
    const größe = '😀 wide'
    class Base { static count = 1; #own = 2; get own () { return this.#own } }
    class Derived extends Base { constructor () { super(); this.more = -1 } }
    const twice = (n) => (m) => n * m + +'2'
    function walk (items = [1, 2, 3]) {
      let sum = 0
      outer: for (const item of items)
        if (item > 2) break outer; else if (item) sum += item; else continue
      do sum++; while (sum < 5)
      switch (sum) { case 5: sum -= 1; break; default: sum = 0 }
      ;[sum] = [sum ?? 0]
      try { throw new Error(`at ${sum >= 4}`) } catch (error) { return error?.message, sum }
    }
    function empty () {}
    empty()
    console.log(JSON.stringify([größe, new Derived().own, twice(2)(3), walk(), /^a$/i.test('A')]))
""")


def shapes(text, path="test/a.test.js"):
    inspection = SYNTAX.inspect(TestFile(path=path, content=source(text).encode()))
    assert not inspection.error
    return inspection.tests


def node(*arguments, stdin):
    return subprocess.run(["node", *arguments], input=stdin, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("src/util.ts", Role.SOURCE),
        ("lib/contest.mjs", Role.SOURCE),
        ("src/util.spec.tsx", Role.TEST),
        ("test/helper.js", Role.TEST),
        ("test.js", Role.TEST),
        ("types/index.d.ts", Role.PROJECT),
        ("vitest.config.ts", Role.PROJECT),
        ("packages/a/package.json", Role.PROJECT),
        ("src/data.json", None),
    ],
)
def test_a_path_shows_what_a_file_is_for(path, role):
    assert SYNTAX.role(path) is role


def test_comments_types_and_layout_are_no_change():
    before = "export function f(a, b) { return g('x', a) }\n"
    after = """
        interface Options { deep: boolean }
        /** Documented. */
        export function f(a: number, b?: Options): string {
          return g("x", a as any);
        }
    """
    assert SYNTAX.changed_statements(changed("a.ts", before, after)) == {}


def test_a_changed_argument_marks_its_statement_and_a_deletion_its_neighbour():
    before = "function f (a) {\n  check(a)\n  use(a)\n  return g(\n    a,\n    1\n  )\n}\n"
    after = "function f (a) {\n  use(a)\n  return g(\n    a,\n    2\n  )\n}\n"
    assert list(SYNTAX.changed_statements(changed("a.js", before, after))) == [2, 3]


def test_bugs_go_on_changed_lines_and_spare_logging():
    before = "// é\nfunction f (a) {\n  if (a > 1) return 0\n  return a + 2\n}\n"
    after = before.replace("a > 1) return 0", "a >= 1) return 0\n  console.log('at', a + 1)")
    change = changed("a.js", before, after)
    mutants = SYNTAX.mutants(change)
    assert {(m.line, m.function) for m in mutants} == {(3, "f")}
    by_kind = {mutant.kind: mutant.apply(change.after) for mutant in mutants}
    assert by_kind[MutantKind.UNDO] == change.before
    assert b"if (a > 1)" in by_kind[MutantKind.BOUNDARY]


@pytest.mark.parametrize(("last", "undone"), [("return 1", 0), ("if (a) return 1", 1)])
def test_deleted_lines_are_restored_only_where_they_could_run(last, undone):
    after = f"function f (a) {{\n  {last}\n}}\n"
    change = changed("a.js", after.replace("}", "  return 2\n}"), after)
    assert sum(mutant.kind is MutantKind.UNDO for mutant in SYNTAX.mutants(change)) == undone


def test_every_planted_bug_compiles_and_differs():
    change = changed("a.js", "", AWKWARD)
    planted = [mutant.apply(change.after).decode() for mutant in SYNTAX.mutants(change)]
    assert len(planted) > 30 and AWKWARD not in planted
    compile_all = "for (const s of JSON.parse(fs.readFileSync(0))) new vm.Script(s); 'compiled'"
    assert node("-p", compile_all, stdin=json.dumps(planted).encode()) == b"compiled\n"


@pytest.mark.parametrize(
    "transform", [SYNTAX.rewrite, instrument.covered_source, instrument.distorted_source]
)
def test_transformed_source_behaves_the_same(transform):
    transformed = transform(AWKWARD.encode(), "a.js")
    assert transformed != AWKWARD.encode()
    run = "vm.runInThisContext(fs.readFileSync(0, 'utf8'))"
    assert json.loads(node("-e", run, stdin=transformed)) == ["😀 wide", 2, 8, 4, True]


def test_source_that_does_not_parse_names_the_line():
    with pytest.raises(ValueError, match="line 2"):
        SYNTAX.decode(b"const a = 1\nfunction f (a { return")
    with pytest.raises(ValueError, match="line 1"):
        SYNTAX.decode(b"it('is cut off', () => {\n  f(1)\n")
    assert SYNTAX.decode(b"export type * from './a'\nconst b = <T,>(c: T) => c\n")


@pytest.mark.parametrize(
    "text",
    [
        "const real = await importOriginal<typeof import('./a')>()",
        "const user = load<import('./a').User>()",
        "interface Get {\n  <A>(a: A): A[0]\n\n  // Or this.\n  <B>(b: B): B\n}",
        "export type * from './a'",
    ],
)
def test_typescript_that_the_grammar_lacks_is_read_as_it_is_written(text):
    parsed = parse(text.encode(), "a.ts")

    assert (parsed.error, parsed.root.parts[0].text) == ("", text)


def test_definitions_have_dotted_names():
    text = b"class A { m () {} }\nexports.f = () => { function g () {} }\n"
    assert [d.name for d in SYNTAX.definitions(text, "a.js")] == ["A", "A.m", "f", "f.g"]


@pytest.mark.parametrize(
    "body",
    [
        "it.each([[1, 2]])('%i gives %i', (a, b) => { expect(f(a)).toBe(b) })",
        "it.each`\n a | b\n ${1} | ${2}`('$a', ({ a, b }) => expect(f(a)).toBe(b))",
        "it('a', () => { expect(f(1)).to.be.true })",
        "it('a', () => { f(1).should.equal(2) })",
        "it('a', () => { f(spy); sinon.assert.calledWith(spy, 1) })",
        "it('a', async () => { await expect(f(1)).rejects.toThrow('no') })",
        "it('a', () => request(app).get('/').expect(200))",
        "it('a', () => { try { f(); assert.fail() } catch (e) { assert.equal(e.code, 1) } })",
        "import { check } from './helpers'\nit('a', () => { check(f, 1) })",
        "it('a', () => { f(); assert.strictEqual({}.polluted, undefined) })",
        "it('caches', () => { expect(f(1)).toBe(f(1)) })",
    ],
)
def test_sound_tests_have_no_flaw(body):
    (shape,) = shapes(body)
    assert not shape.flaw and shape.assertion_lines and not shape.checks_only_type


@pytest.mark.parametrize(
    ("body", "flaw"),
    [
        ("it('a', () => { f(); expect(1).toBe(1) })", "whatever the code does"),
        ("it('a', () => { expect(f(1)).resolves.toBe(1) })", "Await it"),
        ("it('a', () => { [1].forEach(async (n) => { expect(await f(n)).toBe(1) }) })", "Await it"),
        ("describe.only('a', () => { it('b', () => expect(f()).toBe(1)) })", "`only`"),
        ("xit('a', () => expect(f()).toBe(1))", "skipped"),
        ("it('a')", "no body"),
    ],
)
def test_hollow_tests_are_told_what_to_change(body, flaw):
    (shape,) = shapes(body)
    assert flaw in shape.flaw


def test_layout_changes_neither_a_name_nor_a_fingerprint():
    (one,) = shapes("it.each([[1,2],[3,4]])(`a ${x+1}`, (a,b) => { expect(f(a,'z')).toBe(b) })")
    (other,) = shapes("""
        it.each([[1, 2], [3, 4]])(`a ${x + 1}`, (a, b) => {
          expect(f(a, "z")).toBe(b);
        });
    """)
    assert (one.name, one.fingerprint) == (other.name, other.fingerprint)
    assert one.expectations == ("[ 1 2 ]", "[ 3 4 ]", "b")
