"""Lists the commands and subagents that a host should have."""

from collections.abc import Iterator
from pathlib import Path

from foundation.hosts.base import Host
from foundation.hosts.desired import SET_ASIDE, DesiredEntry, HostInputs
from foundation.hosts.prompt_format import Inexpressible, PromptFormat, Rendered
from foundation.hosts.prompts import Prompt, PromptLibrary


def list_prompt_entries(host: Host, hosts: dict[str, Host], inputs: HostInputs) -> Iterator[DesiredEntry]:
    """Yield a file for each command and subagent. Those left out are recorded in `inputs.left_out`."""
    for form in host.prompt_formats:
        library, taken = inputs.prompts.get(form.kind, PromptLibrary()), set[Path]()
        stand_ins = inputs.manual_skills.values() if form.kind == "command" and host.lacks_manual_skills else ()
        own = form.list_own_names(inputs.root.files.exists) if library.prompts else set()
        for prompt in (*library.prompts, *stand_ins):
            try:
                if prompt.name in own:
                    raise Inexpressible("you have your own of the same name there")
                if (path := form.locate(prompt.name)) in taken:
                    raise Inexpressible(f"another {form.kind} has the same name there")
                yield DesiredEntry(path, render_prompt(prompt, form, hosts, inputs))
                taken.add(path)
            except Inexpressible as reason:
                inputs.left_out.setdefault((host.name, form.kind, reason.message), []).append(prompt.name)
        for name in library.faults:
            paths = form.list_generated() if name is None else [form.locate(name)]
            yield from (DesiredEntry(path, None, is_frozen=True) for path in paths)


def render_prompt(prompt: Prompt, form: PromptFormat, hosts: dict[str, Host], inputs: HostInputs) -> Rendered:
    """Return what a host gets for a prompt. Raise if it has a limit that only another host can follow."""
    limits = {
        name: limit
        for name, settings in prompt.host_settings.items()
        for other in hosts[name].prompt_formats
        if other.kind == prompt.kind and (limit := other.find_limit(settings))
    }
    if limits and form.host not in (*limits, *prompt.unlimited_on):
        name, limit = next(iter(limits.items()))
        raise Inexpressible(f"only {hosts[name].title} knows its `{limit}`")
    return form.render(prompt, inputs)


def get_aside_folder(folder: Path) -> Path:
    """Return the folder, beside one of a host's, into which `import` moves the originals."""
    return folder.with_name(folder.name + SET_ASIDE)
