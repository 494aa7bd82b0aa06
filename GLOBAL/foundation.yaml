# The version of this folder's layout. foundation changes it; you do not.
format: 1
# The language of new projects' and skills' files: en or zh.
language: {{ language }}
timezone: {{ timezone }}
