# 本目录结构的版本号，由 foundation 维护，请勿手动修改。
format: 1
# 新建项目和技能时使用的语言：en 或 zh。
language: {{ language }}
timezone: {{ timezone }}
