"""Many users, stores and managers in one process."""

import asyncio
import shutil
import sys
import threading
from collections import Counter
from contextlib import ExitStack
from contextvars import ContextVar

import pytest
from chatting import Model
from support import STORE, skill_md, write

from skillctl import (
    SKILL_REGISTRY,
    Governor,
    SkillError,
    SkillRegistry,
    SkillsManagementManager,
    SkillsManager,
    create_skills_tool,
    dispatch,
    skill,
)
from skillctl.runtime.events import EVENTS

# The same for every tenant, so that only a skill's own files can tell them apart.
TOOLS = """
import os, sys
from skillctl import skill

sys.path.append(os.path.join(os.path.dirname(__file__), "lib"))

@skill(nexus_first=True)
def lookup():
    import helper, vendored
    return [helper.WHO, vendored.WHO]

@skill(cooldown=600)
async def send():
    import helper
    return helper.WHO
"""


def crm(who, version=0):
    module = f"WHO = '{who} v{version}'"
    own_tool = f"\nskill(name='only_{who}')(lambda: None)\n"
    return {
        "crm/SKILL.md": skill_md("crm", f"Look up the customers of {who}.", f"{who} v{version}"),
        "crm/tools.py": TOOLS + own_tool,
        "crm/helper.py": module,
        "crm/lib/vendored.py": module,
        "crm/notes.txt": who,
    }


@pytest.fixture(autouse=True)
def own_sys_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def pair():
    """Two managers that have loaded their stores into the shared registry."""
    with SkillsManager(write("a", crm("a"))) as a, SkillsManager(write("b", crm("b"))) as b:
        for manager in (a, b):
            assert len(manager.load_tools(trust="*")) == 3
        yield a, b


def names(governor):
    return {meta.name for meta in governor.available()}


def test_a_governors_own_managers_tool_wins_and_isolation_hides_the_others(pair):
    a, b = pair
    assert Governor(manager=a).call("lookup") == ["a v0", "a v0"]
    assert Governor(manager=b).call("lookup") == Governor().call("lookup") == ["b v0", "b v0"]
    assert [meta.func() for meta in a.load_tools() if meta.name == "lookup"] == [["a v0", "a v0"]]
    assert "only_b" in names(Governor(manager=a, isolated=False)) & names(Governor())
    isolated = Governor(manager=a)
    assert {"only_a", "only_b"} & names(isolated) == {"only_a"}
    with pytest.raises(SkillError, match="no tool called 'only_b'"):
        isolated.call("only_b")


def test_events_say_whose_they_are_and_an_isolated_handler_hears_only_its_own(pair, site):
    a, b = pair
    model, everything, own = Model(site), [], []
    model.script = [("lookup", "{}"), "Done."] * 2
    for name in ("tool_executed", "reply_completed", "skill_registered"):
        a.on(name, everything.append, isolated=False)
        a.on(name, own.append)
    write("b", crm("b", 1))
    Governor(manager=b, backend=model.backend, scope="bob").reply("Secret")
    assert own == []
    assert [(each.name, each.manager, each.scope) for each in everything[2:]] == [
        ("skill_registered", b, None),
        ("tool_executed", b, "bob"),
        ("reply_completed", b, "bob"),
    ]
    Governor(manager=a, backend=model.backend).reply("Mine")
    create_skills_tool(a)(action="list")
    assert [each.manager for each in own] == [a] * 3


def test_a_scope_has_its_own_cooldowns_and_cached_answers():
    registry, counter = SkillRegistry(), iter(range(9))
    skill(name="mine", nexus_first=True, registry=registry)(lambda: next(counter))
    skill(name="send", cooldown=600, registry=registry)(lambda: "sent")
    ann, ann_again, bob, nobody = (Governor(registry, scope=s) for s in ("a", "a", "b", None))
    assert [each.call("mine") for each in (ann, bob, nobody, ann_again)] == [0, 1, 2, 0]
    assert [each.call("send") for each in (ann, bob, nobody)] == ["sent"] * 3
    with pytest.raises(SkillError, match=r"^send is on cooldown"):
        ann_again.call("send")
    assert not registry.cooldowns.can_use("send", 600, scope="a")
    registry.cooldowns.reset(scope="a")
    assert ["send" in names(each) for each in (ann, bob, nobody)] == [True, False, False]
    registry.cooldowns.reset("send")
    assert "send" in names(bob) & names(nobody)


def test_async_handlers_run_on_the_loop_that_subscribed(stocked, caplog):
    async def main():
        manager, heard = SkillsManager(), asyncio.Queue()

        async def note(happening):
            await heard.put((happening.name, asyncio.get_running_loop()))
            raise ValueError("oops")

        manager.on("tool_executed", note)
        with manager.watch(note):
            create_skills_tool(manager)(action="list")
            write(STORE, {"new/SKILL.md": skill_md("new")})
            found = [await asyncio.wait_for(heard.get(), 60) for _ in range(2)]
        assert found == [(name, asyncio.get_running_loop()) for name in ("tool_executed", "new")]

    asyncio.run(main())
    assert caplog.text.count("raised ValueError: oops") == 2


def test_an_async_handler_runs_in_a_program_without_a_loop(stocked):
    manager, heard = SkillsManager(), []

    async def note(event):
        await asyncio.sleep(0)
        heard.append(event["tool"])

    manager.on("tool_executed", note)
    create_skills_tool(manager)(action="list")
    assert heard == ["skills"]


class Tenant:
    def __init__(self, who, registry, stack):
        self.who, self.events, self.versions = who, [], []
        self.store = SkillsManagementManager(f"stores/{who}")
        self.store.install(write(f"sources/{who}", crm(who)))
        self.manager = stack.enter_context(SkillsManager(f"stores/{who}"))
        for name in ("tool_executed", "skill_registered", "tool_manual_updated"):
            self.manager.on(name, self.events.append)
        self.manager.load_tools(registry, trust="*")
        self.governor = Governor(registry, manager=self.manager, scope=who)

    def update(self, version):
        write(f"sources/{self.who}", crm(self.who, version))
        assert self.store.update().updated

    async def work(self, updated):
        assert (await self.governor.acall("send")).startswith(f"{self.who} v")
        is_last = False
        while not is_last:
            is_last = updated.is_set()
            helper, vendored = await self.governor.acall("lookup")
            assert (helper, helper.split()[0]) == (vendored, self.who)
            self.versions.append(helper.split()[1])
            await asyncio.to_thread(self.read)
            await asyncio.sleep(0.3)

    def read(self):
        assert names(self.governor) == {"lookup", f"only_{self.who}"}
        tool = create_skills_tool(self.manager)
        assert f"customers of {self.who}." in tool(action="search", query="customers")
        assert f"\n{self.who}\n" in tool(action="read", skill_name="crm", path="notes.txt")
        assert self.manager.read_skill("crm").split()[0] == self.who


def test_twenty_tenants_work_at_once_while_their_skills_are_updated():
    registry, updated = SkillRegistry(), threading.Event()

    def update_all(tenants):
        try:
            for tenant in tenants:
                tenant.update(1)
        finally:
            updated.set()

    async def main(tenants):
        work = [tenant.work(updated) for tenant in tenants]
        await asyncio.gather(*work, asyncio.to_thread(update_all, tenants))

    with ExitStack() as stack:
        tenants = [Tenant(f"t{number:02}", registry, stack) for number in range(20)]
        asyncio.run(main(tenants))
    assert tenants[-1].versions[0] == "v0"
    for tenant in tenants:
        assert (tenant.versions, tenant.versions[-1]) == (sorted(tenant.versions), "v1")
        assert {event.manager for event in tenant.events} == {tenant.manager}
        heard = str([event.data for event in tenant.events])
        assert [each.who for each in tenants if each.who in heard] == [tenant.who]
        lookups = [
            each
            for each in tenant.events
            if each.data.get("result", "")[:1] == [f"{tenant.who} v1"]
        ]
        assert len(lookups) == tenant.versions.count("v1")
    assert registry.all_metas() == []


def test_cached_answers_stay_with_one_governor_and_cooldowns_do_not(pair):
    registry, counter = SkillRegistry(), iter(range(9))
    skill(name="mine", nexus_first=True, registry=registry)(lambda: next(counter))
    one, other = Governor(registry), Governor(registry)
    shared = [Governor(registry, isolated=False) for _ in range(2)]
    assert [each.call("mine") for each in (one, other, one, *shared)] == [0, 1, 0, 2, 2]
    a, b = (Governor(registry, manager=each) for each in pair)
    for manager in pair:
        manager.load_tools(registry, trust="*")
    assert a.call("send") == "a v0"
    assert "cooldown" in b.why_hidden("send")


@pytest.mark.parametrize("option", [{"budget": "5"}, {"budget": [5]}, {"max_rounds": "8"}])
def test_a_wrong_option_of_a_governor_is_named(option):
    with pytest.raises(SkillError, match=f"{next(iter(option))} must be"):
        Governor(**option)


def use_every_interface(manager, who, model):
    """Use a manager in every way, with default arguments, and give all that came back."""
    seen, both = [], ("only_alice", "only_bruno")
    functions = {each.__name__: each for each in manager.as_functions(run=True, roles=True)}
    awaited = manager.as_functions(run=True, asynchronous=True)
    tool = create_skills_tool(manager, run=True)
    results = [
        manager.run_script("crm", "note.sh"),
        asyncio.run(manager.arun_script("crm", "note.sh")),
    ]
    seen += [*results, *((each.work_dir / "note").read_text() for each in results)]
    seen += [manager.get_skills_metadata(), manager.route("customers"), manager.system_prompt()]
    seen += [manager.load_skill_content("crm"), manager.read_resource("crm", "notes.txt")]
    seen += [functions["search_skills"](""), functions["read_skill_file"]("crm", "notes.txt")]
    seen += [
        functions["run_skill_script"]("crm", "note.sh"),
        asyncio.run(awaited[-1]("crm", "note.sh")),
    ]
    seen += [tool(action="run", skill_name="crm", path="note.sh"), tool.workspace.read_file("note")]

    governor = Governor(manager=manager, skills=True)
    seen += [names(governor), governor.call("lookup"), governor.call("profile")]
    seen += [asyncio.run(governor.acall("profile")), [f.__name__ for f in governor.as_functions()]]
    assert [governor.why_hidden(name) is None for name in both] == [who in name for name in both]
    for ask in (
        governor.reply,
        lambda task: dispatch("crm", task, manager=manager),
        lambda task: functions["dispatch_role"]("crm", task),
    ):
        model.script = [[("lookup", "{}"), ("profile", "{}")], f"Done for {who}."]
        seen.append(ask(f"I am {who}"))
    seen += model.requests
    model.requests.clear()
    return seen


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_two_tenants_find_nothing_of_each_other(site, monkeypatch, home, caplog):
    model, user, heard = Model(site), ContextVar("user"), {"alice": [], "bruno": []}
    monkeypatch.setenv("SKILLCTL_OLLAMA_BASE_URL", model.url)
    monkeypatch.setenv("SKILLCTL_MODEL", "m")
    monkeypatch.setattr(SKILL_REGISTRY, "_stacks", {})
    # The host's own tool, which both may call, and whose answer depends on who asks.
    skill(name="profile", nexus_first=True)(lambda: f"profile of {user.get()}")
    script = f'cat note ../*/note {home}/state/*/*/note; cat "$SKILL_DIR/notes.txt" | tee -a note'
    with ExitStack() as stack:
        managers = {}
        for who in heard:
            managers[who] = stack.enter_context(
                SkillsManager(write(f"t{len(managers)}", crm(who) | {"crm/note.sh": script}))
            )
            for name in EVENTS:
                managers[who].on(
                    name, lambda event, who=who: heard[who].append((event.name, event.data))
                )
        for manager in managers.values():
            manager.load_tools(trust="*")
        for who in ("alice", "bruno", "alice"):
            user.set(who)
            heard[who] += use_every_interface(managers[who], who, model)
    for who, other in (("alice", "bruno"), ("bruno", "alice")):
        assert other not in str(heard[who])
        assert all(
            each in str(heard[who])
            for each in (f"profile of {who}", "reply_completed", "script_finished")
        )
    notes = [path.read_text() for path in home.glob("state/conversations/*/note")]
    assert (Counter(notes), caplog.messages) == ({"alice": 10, "bruno": 5}, [])


def test_two_users_of_one_store_share_no_files():
    write(
        STORE,
        {"a/SKILL.md": skill_md("a"), "a/x.py": "import os; print(os.listdir()); open('x', 'w')"},
    )
    runs = [SkillsManager().run_script("a", "x.py", sandbox=False) for _ in range(2)]
    assert [each.stdout.strip() for each in runs] == ["[]", "[]"]
