"""audit: what a reviewer would want to see in skills."""

from skillctl.base.names import StrPaths, as_paths
from skillctl.engine.guarded_fetcher import fetcher_for
from skillctl.engine.health.problems import Checked, findings_in
from skillctl.engine.health.targets import find_targets
from skillctl.formats.model import Severity
from skillctl.rules.audit import audit_skill, is_at_least
from skillctl.store.consistency import reading
from skillctl.store.store import Store


def audit(store: Store, targets: StrPaths = (), *, fail_on: Severity = "high") -> Checked:
    """Audit skills, paths or sources, by default the store. It fails at `fail_on` or above."""
    typed = as_paths(targets)

    def check() -> Checked:
        found = find_targets(store, fetcher, typed)
        findings = findings_in(found, lambda _, tree: audit_skill(tree), "high", is_pure=True)
        passed = not any(is_at_least(each.severity, fail_on) for each in findings)
        return Checked(findings=findings, checked=len(found), passed=passed)

    with fetcher_for(store) as fetcher:
        return reading(store, check)
