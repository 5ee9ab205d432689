"""Verifying a skill's signature, in the OpenSSF Model Signing format. It needs no network."""

import base64
import io
import json
import tempfile
from contextlib import redirect_stdout
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from skillctl.base import limits, report
from skillctl.base.errors import SkillError, missing_extra, os_errors
from skillctl.base.filetree.disk import read_regular
from skillctl.base.filetree.hashes import exact_hash
from skillctl.base.filetree.nodes import MemoryNode, Node, Tree
from skillctl.base.filetree.write import write_tree
from skillctl.base.ignored import is_junk
from skillctl.formats.plugin import MANIFESTS, is_plugin, manifest_in, other_parts, skills_in_tree
from skillctl.store.policy import Policy
from skillctl.store.versions import DAMAGE

if TYPE_CHECKING:
    from model_signing.verifying import Config

SIGNATURE = "skill.oms.sig"
# Signing leaves these out by default. It leaves out .github/ too, but that can hold a script.
_MAY_BE_UNSIGNED = (".gitignore", ".gitattributes")


def signature_refusal(
    policy: Policy,
    source: str,
    name: str,
    tree: Tree,
    *,
    is_stored: bool = False,
    is_new: bool = False,
) -> SkillError | None:
    """Refuse a skill unless, for each policy file, one of its source's signers has signed it.

    A skill that `is_stored` may have gained junk, and git may have converted its line ends. A
    version that `is_new` to the lock needs a certificate that is good today. A key that cannot be
    used, or a missing extra, is raised.
    """
    # Its skills' own signatures do for a plugin only if an agent would load nothing else of it.
    skills = list(skills_in_tree(name, tree)) if is_plugin(tree) and SIGNATURE not in tree else []
    if skills and not other_parts(
        (manifest_in(tree, m) or {} for m in MANIFESTS if m in tree), tree
    ):
        check = partial(signature_refusal, policy, source, is_stored=is_stored, is_new=is_new)
        return next(filter(None, (check(skill, files) for skill, _, files in skills)), None)
    for path, keys in policy.signers_of(source).items():
        cause = _fault(tree, {key: _verifier(key) for key in keys}, is_stored)
        if cause is None and is_new:
            cause = _certificate_fault(tree[SIGNATURE])
        if cause:
            message = f"{name} fails the signature check of {report.short_path(path)}: {cause}"
            hint = "Ask its publisher for a correctly signed version."
            return SkillError("policy", message, hint)
    return None


def _verifier(key: Path) -> "Config":
    try:
        from model_signing import hashing, verifying
    except ImportError as error:
        raise missing_extra("signing", "[policy.signers]") from error

    # By default it would skip git's files even where they are signed.
    every_file = hashing.Config()  # type: ignore[no-untyped-call]
    every_file.set_ignored_paths(paths=[], ignore_git_paths=False)
    config: Config = verifying.Config()  # type: ignore[no-untyped-call]
    config.set_hashing_config(every_file)
    hint = "Put the signer's root certificate or elliptic-curve public key there, and commit it."
    try:
        with os_errors():
            if b"BEGIN CERTIFICATE" in read_regular(key, limits.HEADER_FILE):
                return config.use_certificate_verifier(certificate_chain=[key])
            return config.use_elliptic_key_verifier(public_key=key)
    except SkillError as error:
        message = f"a key in [policy.signers] cannot be read: {error.message}"
        raise SkillError("policy", message, hint) from error
    except Exception as error:
        message = f"{report.short_path(key)} is no certificate or public key in PEM form"
        raise SkillError("policy", message, hint) from error


def _fault(tree: Tree, verifiers: dict[Path, "Config"], is_stored: bool) -> str | None:
    """Say why a skill does not verify. Only the library can accept one."""
    if SIGNATURE not in tree:
        return f"it has no {SIGNATURE}"
    try:
        signed = _signed_hashes(tree[SIGNATURE])
    except DAMAGE:
        return f"its {SIGNATURE} is damaged, or does not list files by their SHA-256"
    files: Tree = {}
    for path, node in tree.items():
        is_exempt = path in (SIGNATURE, *_MAY_BE_UNSIGNED) or (is_stored and is_junk(path))
        if node.kind != "folder" and (path in signed or not is_exempt):
            files[path] = _with_signed_line_ends(node, signed.get(path)) if is_stored else node
    differences = _differences(files, signed)
    with tempfile.TemporaryDirectory() as scratch:
        folder, signature = Path(scratch, "skill"), Path(scratch, SIGNATURE)
        write_tree({path: node for path, node in files.items() if node.kind == "file"}, folder)
        write_tree({"": MemoryNode(tree[SIGNATURE].read())}, signature)
        for verifier in verifiers.values():
            try:
                # It prints a warning for old signatures, which would spoil JSON.
                with redirect_stdout(io.StringIO()):
                    verifier.verify(folder, signature)
            # Its own errors, OpenSSL's and cryptography's have no common class.
            except Exception as error:
                report.debug(f"model-signing: {error!r}")
                if str(error).startswith("Signature mismatch"):
                    return differences or "its files are not those that were signed"
            else:
                return differences or None
    return f"its signature is not from {' or '.join(map(report.short_path, verifiers))}"


def _certificate_fault(signature: Node) -> str | None:
    """Check the dates and the purpose. The library checks a chain as of the day of its issue."""
    from cryptography import x509
    from cryptography.x509.oid import ExtendedKeyUsageOID as Purpose

    try:
        material = json.loads(signature.read())["verificationMaterial"]
        if not any(key.startswith("x509") for key in material):
            return None
        listed = material["x509CertificateChain"]["certificates"]
        chain = [x509.load_der_x509_certificate(base64.b64decode(e["rawBytes"])) for e in listed]
    except DAMAGE:
        return f"the certificates in its {SIGNATURE} cannot be read"
    for certificate in chain:
        what = f"the certificate {certificate.subject.rfc4514_string()}"
        start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
        if not start <= datetime.now(UTC) <= end:
            return f"{what} is valid only from {start:%Y-%m-%d} to {end:%Y-%m-%d}"
        for extension in certificate.extensions:
            if isinstance(extension.value, x509.ExtendedKeyUsage) and not (
                {Purpose.CODE_SIGNING, Purpose.ANY_EXTENDED_KEY_USAGE} & set(extension.value)
            ):
                return f"{what} is not for signing code"
    return None


def _signed_hashes(signature: Node) -> dict[str, str]:
    """Read the files that a signature claims. The library has no public way to list them."""
    envelope = json.loads(signature.read())["dsseEnvelope"]
    predicate = json.loads(base64.b64decode(envelope["payload"]))["predicate"]
    method = predicate["serialization"]
    if (method["method"], method["hash_type"]) != ("files", "sha256"):
        raise ValueError(method)
    return {str(each["name"]): each["digest"] for each in predicate["resources"]}


def _with_signed_line_ends(node: Node, signed: str | None) -> Node:
    if exact_hash(node).hex() != signed:
        with_lf = node.read().replace(b"\r\n", b"\n")
        for converted in map(MemoryNode, (with_lf, with_lf.replace(b"\n", b"\r\n"))):
            if exact_hash(converted).hex() == signed:
                return converted
    return node


def _differences(files: Tree, signed: dict[str, str]) -> str:
    """Name the files that differ. The library alone would pass any that the signer told it to."""
    both = files.keys() & signed.keys()
    kinds = {
        "changed since signing": {p for p in both if exact_hash(files[p]).hex() != signed[p]},
        "not signed": files.keys() - both,
        "signed but missing": signed.keys() - both,
    }
    if any(map(is_junk, kinds["signed but missing"])):
        kinds["to delete before signing"] = set(filter(is_junk, signed))
    return "; ".join(f"{k}: {report.some(sorted(paths), 3)}" for k, paths in kinds.items() if paths)
