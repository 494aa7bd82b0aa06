contract: 1
inputs:
  type: object
  properties:
    summary: {type: string, pattern: '\S', description: Where things stand now.}
    next: {type: string, pattern: '\S', description: The next step.}
    blockers: {type: string, pattern: '\S', description: What the next step waits for.}
  minProperties: 1

observe:
  status: {when: project, read: &file "{{ project.folder }}/STATUS.md"}

diagnose:
  - when: not project
    stop: This folder belongs to no project.
    hint: Run it in a project's folder, or link this one with `foundation project link NAME .`.

act:
  - write:
      path: *file
      commit: Update the status
      content: |-
        {% set page = namespace(text=observed.status.out or "# " ~ project.name) -%}
        {% for key, headings in [("summary", ["Now", "现状"]),
                                 ("next", ["Next step", "Next steps", "Next", "下一步"]),
                                 ("blockers", ["Blockers", "阻碍"])] if key in inputs -%}
        {% set page.text = page.text | with_section(headings[::-1] if language == "zh" else headings, inputs[key]) -%}
        {% endfor %}{{ page.text }}

verify:
  - name: STATUS.md holds the text given as `{{ item }}`
    each: inputs | list
    read: *file
    # Lines that would start a new section are written with a backslash.
    expect: inputs[item].replace('\\', '').split() | join in result.out.replace('\\', '').split() | join

unverified: That what the status says is true. It is the writer's account.
next: "{{ inputs.next | default('Go on from the next step in STATUS.md.') }}"
