# An author, with no account on any service. The account is the author's address.
# git's own commands are in the built-in policy.
programs: [git]
settings: {git_name: , git_email: ""}
clear: [GIT_CONFIG_PARAMETERS]
set:
  GIT_AUTHOR_NAME: "{{ settings.git_name }}"
  GIT_AUTHOR_EMAIL: "{{ settings.git_email or account }}"
read_back:
  run: [git, var, GIT_AUTHOR_IDENT]
  account: "[result.out.split('<')[1].split('>')[0], result.out.split(' <')[0]]"
git: {url: "", email: "{{ account }}"}
