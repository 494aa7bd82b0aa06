# A working example: it writes a note, and reads it back. `foundation skill schema` lists every key.
contract: 1
inputs:
  type: object
  properties:
    text: {type: string, default: Hello}
observe:
  note: {read: note.txt}
diagnose:
  - {when: "observed.note.out == inputs.text | trim", done: The note says that already.}
act:
  # A command is `run: [program, argument]`, with its `risk`, and `undo: {run: [...]}` or `irreversible: why`.
  - write: {path: note.txt, content: "{{ inputs.text }}\n"}
verify:
  - read: note.txt
    expect: result.out == inputs.text | trim
