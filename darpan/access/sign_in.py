"""Passwords and browser sessions, for the review pages."""

from datetime import timedelta
from functools import cache
from threading import BoundedSemaphore

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, select, update

from darpan.access.caller import Caller
from darpan.access.users import TenantView, admits, authenticate, issue_token, token_digest
from darpan.app import App
from darpan.errors import NotFound, OverLimit, Refused, Unauthenticated
from darpan.store.access import Membership, SignInAttempt, Token, User
from darpan.store.base import Tenant, now

MIN_PASSWORD = 8
SESSION_LASTS = timedelta(hours=12)
ATTEMPTS_PER_NAME, ATTEMPTS_PER_ADDRESS, ATTEMPTS_WITHIN = 5, 100, timedelta(minutes=15)

_hasher = PasswordHasher()
_hashing = BoundedSemaphore(2)  # each takes 64 MB


def set_password(app: App, name: str, password: str) -> list[str]:
    """This also signs the user out everywhere, and ends their revocations. Returns the tenants that it reopened."""
    if len(password) < MIN_PASSWORD:
        raise Refused(f"a password needs at least {MIN_PASSWORD} characters.")
    hashed = _hasher.hash(password)
    with app.db.write() as session:
        if not (user := session.get(User, name)):
            raise NotFound(f'there is no user "{name}". `darpan user add` makes one.')
        user.password_hash = hashed
        theirs = select(Membership.id).where(Membership.user == name)
        session.execute(delete(Token).where(Token.kind == "session", Token.membership_id.in_(theirs)))
        session.execute(delete(SignInAttempt).where(SignInAttempt.name == token_digest(name)))
        revoked = update(Membership).where(Membership.user == name, Membership.revoked_at.is_not(None))
        return sorted(session.scalars(revoked.values(revoked_at=None).returning(Membership.tenant)))


def sign_in(app: App, name: str, password: str, address: str) -> str:
    """A session token for the user's first tenant. An unknown or revoked name fails as a wrong password does."""
    tried = token_digest(name)  # people do type passwords into the name field
    with app.db.write() as session:  # counted first, so that parallel guesses gain nothing
        recent = session.scalars(select(SignInAttempt).where(SignInAttempt.created_at > now() - ATTEMPTS_WITHIN)).all()
        by_name, by_address = sum(a.name == tried for a in recent), sum(a.address == address for a in recent)
        if by_name >= ATTEMPTS_PER_NAME or by_address >= ATTEMPTS_PER_ADDRESS:
            raise OverLimit(f"too many attempts. Try again in {ATTEMPTS_WITHIN.seconds // 60} minutes.")
        session.add(SignInAttempt(name=tried, address=address))
        user = session.get(User, name) if name.isprintable() else None
    hashed = user.password_hash if user else None
    if _verified(hashed or _decoy(), password) and hashed:
        with app.db.write() as session:
            theirs = select(Membership).where(admits(name)).order_by(Membership.created_at)
            if membership := session.scalars(theirs).first():
                session.execute(delete(SignInAttempt).where(SignInAttempt.name == tried))
                return issue_token(session, membership, "session", now() + SESSION_LASTS)
    raise Unauthenticated("the name or the password is wrong.")


def sign_out(app: App, token: str) -> None:
    with app.db.write() as session:
        session.execute(delete(Token).where(Token.digest == token_digest(token), Token.kind == "session"))


def tenants_of(caller: Caller) -> list[TenantView]:
    theirs = select(Tenant).join(Membership).where(admits(caller.name)).order_by(Tenant.label)
    with caller.read() as session:
        return [TenantView(tenant.slug, tenant.label) for tenant in session.scalars(theirs)]


def switch_tenant(app: App, token: str, slug: str) -> None:
    """Move a session to another of its user's tenants."""
    caller = authenticate(app, token, "session")
    with app.db.write() as session:
        there = select(Membership).where(admits(caller.name), Membership.tenant == slug)
        if not slug.isprintable() or not (membership := session.scalars(there).first()):
            raise NotFound(f'there is no tenant "{slug}".')
        if not (row := session.scalars(select(Token).where(Token.digest == token_digest(token))).first()):
            raise Unauthenticated("sign in first.")  # revoked just now
        row.tenant, row.membership_id = membership.tenant, membership.id


def _verified(hashed: str, password: str) -> bool:
    try:
        with _hashing:
            return _hasher.verify(hashed, password.encode(errors="replace"))
    except VerificationError:
        return False


@cache
def _decoy() -> str:
    return _hasher.hash("")
