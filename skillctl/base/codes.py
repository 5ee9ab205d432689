"""The stable codes of errors and warnings. docs/codes.md is generated from the comments.

Only the type checker imports this module.
"""

from typing import Literal

ErrorCode = Literal[
    "agent-failed",  # An agent that `test` asks is missing, has no login, or failed.
    "ambiguous-name",  # A name or a selector fits several, where one is needed.
    "audit-failed",  # A finding keeps a skill from arriving, or from being shipped. Exits 3.
    "authentication",  # A source wants a login, or does not exist.
    "backend-down",  # A model's backend cannot be reached, or refuses the key.
    "backend-failed",  # A model's backend refused the request, or its answer broke off.
    "backend-unconfigured",  # A model's backend lacks an address, a key or a model.
    "cancelled",  # Nothing was picked, or the answer was no.
    "changed-meanwhile",  # Another program changed a file while skillctl was working.
    "conflict",  # An update conflicts with your edits.
    "cooldown",  # A tool was called again too soon.
    "damaged-block",  # The markers that `prompt --write` keeps in a file are damaged.
    "digest-mismatch",  # The files that arrived are not those that the lock or index names.
    "disk-full",  # There is no space left.
    "edited-copy",  # An agent's copy of a skill has edits, so it was left as it is.
    "edited-since",  # Going back would destroy edits that were made since.
    "file-exists",  # The output would replace a file.
    "git-failed",  # git failed for another reason.
    "git-missing",  # git is not installed.
    "in-use",  # Another program has a file open.
    "internal-error",  # A bug in skillctl.
    "interrupted",  # Ctrl-C or a signal ended the command. Exits 130.
    "invalid-archive",  # A file is not a readable zip or tar.
    "invalid-arguments",  # A tool or a method got wrong arguments.
    "invalid-config",  # skillctl.toml has a wrong key or value.
    "invalid-history",  # The record of a past change is damaged.
    "invalid-index",  # A site's index of skills is malformed.
    "invalid-journal",  # The record of an unfinished change is damaged.
    "invalid-lock",  # A lock file is damaged.
    "invalid-name",  # A name cannot be a skill's.
    "invalid-requirement",  # A Python requirement is an option, a URL or a path, or is malformed.
    "invalid-scene",  # A scene manifest is missing or malformed.
    "invalid-script",  # A script's language is unknown, or its interpreter is missing.
    "invalid-setting",  # An environment variable has a wrong value.
    "invalid-skill",  # A folder is not a usable skill.
    "invalid-snapshot",  # The files that the history kept are missing or damaged.
    "invalid-source",  # A source is spelled wrongly, or does not suit the flags.
    "invalid-tool",  # A tool was declared wrongly.
    "io-error",  # The system refused a file operation for another reason.
    "last-copy",  # An agent's copy is all that is left of a skill, so it was kept.
    "limit",  # Input is past one of the limits.
    "lock-conflict",  # The lock holds git's conflict markers.
    "missing-extra",  # A feature needs an extra that is not installed.
    "model-unavailable",  # The embedding model cannot be loaded.
    "mounted",  # A folder is mounted inside the skill.
    "name-taken",  # Another skill has that name.
    "network",  # A server cannot be reached, or answers with an error.
    "newer-format",  # A newer skillctl wrote the file.
    "no-environment",  # A script would run on another Python or package than it declares.
    "no-lock",  # The store has no lock to follow.
    "no-sandbox",  # This machine has no sandbox for scripts.
    "no-skills",  # There is no skill to act on.
    "not-a-file",  # A path is not a regular file.
    "not-a-folder",  # A path is not a folder.
    "not-allowed",  # The rules keep a model from a tool, a skill or a file.
    "not-found",  # There is no such skill, archive, file or tool.
    "not-locked",  # The skill has no source.
    "not-text",  # A file is binary, or too large for a model.
    "not-whitelisted",  # The skill is outside the whitelist.
    "nothing-to-redo",  # No change has been undone.
    "nothing-to-undo",  # The history is empty.
    "offline",  # `--offline` was given, and the cache lacks what is needed.
    "outside-project",  # An agent's folder leads out of the project.
    "packages-failed",  # uv or pip could not install a skill's Python packages.
    "permission-denied",  # A file or folder cannot be read or written.
    "policy",  # The policy refuses a source or a skill, or cannot be read. Exits 3.
    "port-unavailable",  # `serve` cannot listen on the port.
    "ref-not-found",  # The repository has no such branch, tag or commit.
    "server-failed",  # A skill's MCP server did not start, or died.
    "shadowed",  # Something that skillctl did not make hides a skill from an agent.
    "source-not-found",  # There is nothing to install at that address or path.
    "timeout",  # A server, a script or an agent took too long.
    "too-many-runs",  # `test` would make more runs of an agent than it does unasked.
    "too-many-skills",  # More skills were found than the command takes unasked.
    "tool-failed",  # A tool raised an error.
    "tool-loop",  # The model kept asking for tools.
    "unknown-agent",  # There is no such agent, or it has no folder here.
    "unknown-event",  # There is no such event.
    "unsafe-archive",  # An archive has an entry that would escape its folder.
    "unsafe-path",  # A path leads out of its folder, or cannot be written.
    "upload-rules",  # claude.ai would refuse the exported skill.
    "usage",  # The command line is wrong. Exits 2.
    "windows-name",  # A skill has a file whose name Windows cannot hold.
    "wrong-version",  # `requires` in skillctl.toml asks for another version of skillctl.
]

WarningCode = Literal[
    "agent-rule",  # An agent will skip a skill, or ignore a part of its header.
    "ambiguous-pick",  # A name is both a skill's and a plugin's, and the skill was taken.
    "archives-visible",  # An agent reads the store itself, and may load its archives.
    "audit-finding",  # An arriving skill has an audit finding.
    "backend-fallback",  # A model's backend failed, and another answers.
    "base-unknown",  # No upstream version matches an adopted skill.
    "borrowed",  # A source only installed this skill from somewhere else.
    "callback-failed",  # A handler or callback of the host raised an error.
    "catalog-failed",  # A catalog or the directory could not be read, and the rest answered.
    "change-skipped",  # A damaged change was taken off the history without being reversed.
    "check-will-fail",  # After this change, `check` has an error.
    "conflict",  # A file of an update conflicts with your edits.
    "dependency-left-out",  # A skill that another requires could not come with it.
    "deprecated",  # An arriving skill's author has deprecated it.
    "embedded-key",  # The place of a key that keeps a skill from being shipped.
    "folder-replaced",  # The current folder was replaced or removed.
    "goes-back",  # A tag or ref is earlier in its history than the installed version.
    "gone-upstream",  # A skill, or its source, is no longer there.
    "held-back",  # An install went on without the skills that have high audit findings.
    "ignored-by-git",  # git ignores what teammates need, and the lock cannot restore it.
    "ignored-file",  # A damaged or malformed file was ignored.
    "incomplete-reply",  # A model's answer was cut short, or lacks a tool's part.
    "kept",  # Something could not or must not be deleted or overwritten, and was kept.
    "left-out",  # Private or machine-made files were left out.
    "link-broken",  # A skill links to one that was renamed, archived or removed.
    "link-removed",  # A link was taken out of an agent's folder, since its skill is nowhere.
    "links-out-of-step",  # An agent's folder could not be updated.
    "listed-twice",  # An agent will list a skill twice, or list one that lies inside another.
    "missing",  # A skill's folder, or a folder of skills, is missing.
    "modified",  # A skill has edits, so it was left as it is.
    "no-match",  # A selector in a whitelist or in skillctl.toml matches no skill.
    "no-environment",  # A script runs without its packages, which must be installed again.
    "not-checked",  # Folders of skills were left out of a check.
    "not-conforming",  # A published skill breaks the discovery RFC, so clients may skip it.
    "not-fixed",  # `--fix` does not edit this skill.
    "not-loaded",  # Claude Code will not load a plugin here, as in a folder that it does not trust.
    "not-served",  # The MCP Skills extension cannot serve a skill.
    "not-verified",  # A skill no longer has its source's bytes, so its signature was not checked.
    "not-whitelisted",  # The whitelist hides something that the command concerns.
    "old-folder",  # There is no store, but the project has skills in `skills/`.
    "odd-content",  # A skill has content that may not work as its author meant.
    "other-builds",  # A skill has other builds, for other agents.
    "other-manager",  # Another tool still lists an adopted skill, and would put its copy back.
    "origin-not-followed",  # A skill in a zip has no origin that can be verified and followed.
    "over-budget",  # Not every skill fits in the budget of tokens.
    "plugin-parts",  # A plugin has parts besides skills, which the store or an agent does not get.
    "plugins-elsewhere",  # A marketplace lists plugins in other repositories.
    "policy",  # The policy refuses one more skill, or kept one from being restored.
    "polling",  # Changes are polled for, since the system cannot report them.
    "ref-changed",  # A skill has the same files, but follows another ref now.
    "restricted-licence",  # A published skill has a licence that may forbid that.
    "revoked",  # A policy has revoked a skill's version, so nothing gets it.
    "role",  # A role has no SKILL.md, so coding agents do not read it.
    "secret-not-locked",  # The lock records an address without its secret parameters.
    "several-sources",  # `--to` was applied to the skills of several sources.
    "shadowed",  # An agent uses another skill of the same name, or may.
    "shared-folder",  # Two agents read the same folder.
    "set-aside",  # A script made a file that git or an agent would run, so it was renamed.
    "skipped",  # A skill was skipped.
    "still-needed",  # Another skill requires the one that is removed, archived or renamed.
    "still-visible",  # An agent reads the store itself, so it still sees a disabled skill.
    "strict-header",  # An agent will skip a skill, for a malformed header.
    "tool-problem",  # A tool is missing, clashes, or failed to load.
    "tracked-link",  # A link that git tracks was taken away, or leads to an ignored folder.
    "trust-lapsed",  # A skill changed, so its tools need trusting again.
    "unfinished-change",  # A command was cut short, and not all of it could be put back.
    "unlocked",  # A skill has left the lock, but its folder was kept.
    "unpublished",  # A skill, or the archive of an earlier version, left a published site.
    "unreadable",  # A skill, or a part of one, cannot be read.
    "unreadable-record",  # An agent's record of a session is locked, or in an unknown format.
    "untrusted",  # A skill is not trusted, so its tools are not loaded, or it chooses no model.
    "unused-flag",  # A flag has no effect beside the others.
    "upload-rules",  # claude.ai is reported to refuse a skill like the exported one.
]
