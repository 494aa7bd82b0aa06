contract: 1
inputs:
  type: object
  properties:
    branch: {type: string, minLength: 1, description: The branch to publish; by default the current one.}
    remote: {type: string, pattern: "^[^-]", default: origin, description: The name of the remote.}
requires: [git]

observe:
  current: {run: [git, branch, --show-current]}
  changes: {run: [git, status, --porcelain, --untracked-files=normal]}
  # Prints the commit and the full name, and takes no revision syntax such as `main~1`.
  local:
    run: [git, show-ref, --verify, "refs/heads/{{ inputs.branch | default(observed.current.out) }}"]
  fetch_url: {run: [git, remote, get-url, "{{ inputs.remote }}"]}
  push_url: {run: [git, remote, get-url, --push, --all, "{{ inputs.remote }}"]}
  remote:
    when: observed.local.code == 0 and observed.push_url.out.splitlines() | length == 1
    run:
      - git
      - ls-remote
      # Read back from where the push goes, which need not be where fetches come from.
      - &address "{{ inputs.remote if observed.push_url.out == observed.fetch_url.out else observed.push_url.out }}"
      - &ref "{{ observed.local.out.split()[1] }}"
  ancestry:
    when: observed.remote.out
    run: [git, merge-base, --is-ancestor, "{{ observed.remote.out.split()[0] }}", &commit "{{ observed.local.out.split()[0] }}"]
  # Others may push to other branches meanwhile, and that is no reason to approve again.
  published:
    when: observed.remote.code == 0
    run: [git, ls-remote, --heads, *address]
    volatile: true
  secrets:
    when: observed.published.code == 0
    run: [git, --no-replace-objects, log, --ignore-missing, --stdin, --patch, --cc, --root, --text, --unified=0,
          --format=medium, --no-color, --no-ext-diff, --no-textconv, --no-relative, --no-show-signature,
          --src-prefix=a/, --dst-prefix=b/, *commit]
    stdin: "{% for line in observed.published.out.splitlines() %}^{{ line.split()[0] }}\n{% endfor %}"
    find_secrets: true

diagnose:
  - when: observed.changes.code != 0
    stop: "This is not a git worktree: {{ observed.changes.err }}"
    hint: Run it in the repository's folder.
  - when: observed.local.code != 0
    stop: "There is no such branch{{ ': ' ~ inputs.branch if inputs.branch is defined else ', as HEAD is detached or has no commit' }}."
    hint: Name a local branch with --input branch=NAME.
  - when: observed.push_url.code != 0
    stop: There is no remote called {{ inputs.remote }}.
    hint: Add it with `git remote add`, or name another with --input remote=NAME.
  - when: observed.push_url.out.splitlines() | length != 1
    stop: "{{ inputs.remote }} pushes to several addresses, and only one can be read back."
    hint: Give each address a remote of its own.
  - when: observed.changes.out
    stop: "The worktree is dirty; it has uncommitted changes:\n{{ observed.changes.out | truncate(1000) }}"
    hint: Commit, stash or ignore them first.
  - when: observed.remote.code != 0 or observed.published.code != 0
    stop: "{{ inputs.remote }} cannot be read: {{ observed.remote.err or observed.published.err }}"
    hint: Check the remote's address and your access to it.
  - when: observed.local.out.split() | join('\t') in observed.remote.out.splitlines()
    done: "Already published: {{ inputs.remote }} has {{ observed.local.out.split()[1] }} at {{ observed.local.out[:12] }}."
  - when: observed.ancestry.code
    stop: "{{ inputs.remote }} has commits on this branch that are not in yours."
    hint: Fetch them, and merge or rebase. This skill never forces.
  - when: observed.secrets.code != 0
    stop: "The outgoing commits cannot be read: {{ observed.secrets.err }}"
  - when: observed.secrets.out
    stop: "The outgoing commits hold what looks like a secret:\n{{ observed.secrets.out }}"
    hint: Rewrite those commits without it; deleting it in a later commit is not enough. If it is real, replace it.

act:
  - run: [git, push, --no-follow-tags, --recurse-submodules=no, "{{ inputs.remote }}", "{{ observed.local.out.split() | join(':') }}"]
    risk: L2
    irreversible: Anyone who can read {{ observed.push_url.out }} may fetch the commits at once.

verify:
  - name: "{{ inputs.remote }} has {{ observed.local.out.split()[1] }} at {{ observed.local.out[:12] }}"
    run: [git, ls-remote, *address, *ref]
    expect: observed.local.out.split() | join('\t') in result.out.splitlines()

unverified: Whatever the remote does with the commits, such as running its CI.
next: Look at the remote's checks, and update STATUS.md with `foundation run project-handoff --input next=TEXT`.
