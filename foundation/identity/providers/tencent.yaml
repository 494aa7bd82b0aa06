programs: [tccli]
settings: {region: ap-guangzhou}
secrets: {secret_id: , secret_key: , token: {optional: true}}
clear: [TENCENTCLOUD_*, TCCLI_PROFILE]
set:
  TENCENTCLOUD_SECRET_ID: "{{ secrets.secret_id }}"
  TENCENTCLOUD_SECRET_KEY: "{{ secrets.secret_key }}"
  TENCENTCLOUD_TOKEN: "{{ secrets.token }}"
  TENCENTCLOUD_REGION: "{{ settings.region }}"
refuse: [--profile, --secretId, --secretKey, --token, --role-arn, --use-cvm-role, --endpoint]
read_back: {run: [tccli, sts, GetCallerIdentity], account: "[result.json.Arn, result.json.AccountId]"}

options:
  tccli: {values: [--region]}
rules:
  - {command: tccli * Describe*|List*|Get*|Query*|Inquiry*|help, risk: L0, reason: it only reads}
  - {command: tccli * Modify*|Update*|Set*|Put*|Add*|Start*, risk: L2, reason: it changes something in the cloud}
  - {command: tccli * Delete*|Terminate*|Release*|Remove*|Stop*|Reboot*|Reset*, risk: L3, reason: it deletes or stops something in the cloud}
  - {command: tccli * RunInstances|Renew*|Send*|RunCommand, risk: L3, reason: "it pays, sends or runs on a server"}
  - {command: tccli * GetSecretValue|GetFederationToken|AssumeRole*|CreateAccessKey, risk: forbidden, reason: it prints a secret}
  - {command: tccli configure get|list, risk: forbidden, reason: it prints a secret}
