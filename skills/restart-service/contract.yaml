contract: 1
inputs:
  type: object
  properties:
    service: {type: string}
  required: [service]
profile: ssh
requires: [ssh]

observe:
  # Something that is different after a restart, so that a restart which did nothing is found out.
  instance:
    when: inputs.service in profile.services | map(attribute='name')
    remote: "{{ (profile.services | selectattr('name', 'eq', inputs.service) | first).instance }}"
    volatile: true

diagnose:
  - when: observed.instance.code is none
    stop: "{{ profile.name }} has no service {{ inputs.service }}."
    hint: "Its services are: {{ profile.services | map(attribute='name') | join(', ') or 'none' }}."
  - when: profile.services | selectattr('name', 'eq', inputs.service) | rejectattr('restart') | list
    stop: The index does not say how to restart {{ inputs.service }}.
    hint: Give it a `restart` command in the profile's file.
  - when: profile.services | selectattr('name', 'eq', inputs.service) | rejectattr('outside') | rejectattr('port') | list
    stop: "{{ inputs.service }} could not be verified from outside, so it is not restarted."
    hint: Give it an `outside` address or a `port` in the profile's file.

act:
  - remote: "{{ (profile.services | selectattr('name', 'eq', inputs.service) | first).restart }}"
    risk: L3
    irreversible: >-
      Whatever {{ inputs.service }} is doing is cut off.
      {%- for other in profile.services if inputs.service in other.depends_on %} {{ other.name }} depends on it.{% endfor %}

verify:
  - each: &service profile.services | selectattr('name', 'eq', inputs.service)
    name: "{{ item.name }} is a new process"
    remote: "{{ item.instance }}"
    expect: result.code == 0 and result.out and result.out != observed.instance.out
    retry: true
  - each: *service
    name: "{{ item.name }} answers from outside"
    fetch: "{{ item.outside or 'tcp://' ~ profile.settings.host ~ ':' ~ item.port }}"
    timeout: 15
    retry: true

unverified: That the cause of the trouble is gone, and that the services which depend on this one are well.
next: Run `foundation run server-check`.
