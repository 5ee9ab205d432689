"""Someone who signs skills, by a key or by a certificate."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from model_signing import hashing, signing
from support import write

PEM = serialization.Encoding.PEM


def certificate(name, key, issuer_key, days=(-30, 30), purposes=()):
    def called(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    start, end = (datetime.now(UTC) + timedelta(each) for each in days)
    builder = x509.CertificateBuilder(called("root"), called(name), key.public_key(), 1, start, end)
    is_root = key is issuer_key
    usage = x509.KeyUsage(True, False, False, False, False, is_root, False, False, False)
    builder = builder.add_extension(x509.BasicConstraints(is_root, None), critical=True)
    if purposes:
        builder = builder.add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
    return builder.add_extension(usage, True).sign(issuer_key, hashes.SHA256()).public_bytes(PEM)


class Signer:
    def __init__(self, folder, kind="key", **leaf):
        key, root = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        secret = key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        self.private = write(folder, {"private.pem": secret}) / "private.pem"
        if kind == "key":
            form = serialization.PublicFormat.SubjectPublicKeyInfo
            self.public = key.public_key().public_bytes(PEM, form)
            self.config = signing.Config().use_elliptic_key_signer(private_key=self.private)
        else:
            self.public = certificate("root", root, root)
            write(
                folder,
                {"root.pem": self.public, "leaf.pem": certificate("leaf", key, root, **leaf)},
            )
            self.config = signing.Config().use_certificate_signer(
                private_key=self.private,
                signing_certificate=folder / "leaf.pem",
                certificate_chain=[folder / "root.pem"],
            )

    def sign(self, folder, *ignored, ignore_git_paths=True):
        paths = ["skill.oms.sig", *ignored]
        rules = hashing.Config().set_ignored_paths(paths=paths, ignore_git_paths=ignore_git_paths)
        self.config.set_hashing_config(rules).sign(folder, folder / "skill.oms.sig")
