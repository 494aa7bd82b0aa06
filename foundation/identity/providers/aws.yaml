# The account is an ARN, an account number or a user id. Keys come as secrets, or from one of aws's own profiles.
programs: [aws]
settings: {profile: "", region: "", endpoint_url: ""}
secrets:
  access_key_id: {optional: true}
  secret_access_key: {optional: true}
  session_token: {optional: true}
clear: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, AWS_SECURITY_TOKEN, AWS_PROFILE, AWS_DEFAULT_PROFILE,
        AWS_ROLE_ARN, AWS_WEB_IDENTITY_TOKEN_FILE, AWS_CONTAINER_*, AWS_ENDPOINT_URL_*]
set:
  AWS_ACCESS_KEY_ID: "{{ secrets.access_key_id }}"
  AWS_SECRET_ACCESS_KEY: "{{ secrets.secret_access_key }}"
  AWS_SESSION_TOKEN: "{{ secrets.session_token }}"
  AWS_PROFILE: "{{ settings.profile }}"
  AWS_REGION: "{{ settings.region }}"
  AWS_DEFAULT_REGION: "{{ settings.region }}"
  AWS_ENDPOINT_URL: "{{ settings.endpoint_url }}"
  # Never fall back on the machine's own role.
  AWS_EC2_METADATA_DISABLED: "true"
otherwise: {AWS_SHARED_CREDENTIALS_FILE: "{{ nowhere }}", AWS_CONFIG_FILE: "{{ nowhere }}", AWS_EC2_METADATA_DISABLED: "true"}
refuse: [--profile, --endpoint-url, --no-sign-request]
read_back:
  run: [aws, sts, get-caller-identity, --output, json]
  # A role's ARN ends in the name of one session, so there the account number is offered.
  account: "[result.json.Account if ':assumed-role/' in result.json.Arn else result.json.Arn, result.json.Arn, result.json.Account, result.json.UserId]"

options:
  aws:
    values: [--region, --output, --query, --profile, --endpoint-url, --color, --cli-read-timeout, --cli-connect-timeout]
    switches: [--no-cli-pager, --no-paginate, --version]
rules:
  - {command: aws, with: --version, only: --version, risk: L0, reason: it only reads}
  - command: aws * describe-*|list-*|get-*|head-*|lookup-*|filter-*|batch-get-*|query|scan|ls|tail|wait|help
    risk: L0
    reason: it only reads
  - {command: aws s3api get-object*, risk: L2, reason: it writes a file}
  - command: aws * create-*|put-*|update-*|modify-*|tag-*|start-*|invoke|cp|sync|mb|presign
    risk: L2
    reason: it changes something in the cloud
  - command: aws * delete-*|batch-delete-*|terminate-*|remove-*|deregister-*|purge-*|stop-*|reboot-*|schedule-key-deletion|rm|rb|mv|deploy
    risk: L3
    reason: it deletes, stops or deploys something in the cloud
  - {command: aws * run-instances|purchase-*|send-*|publish, risk: L3, reason: it pays or sends}
  - {command: aws s3 sync, with: --delete, risk: L3, reason: it deletes objects}
  - command: aws * get-secret-value|batch-get-secret-value|get-login*|get-*token|get-*credentials|get-password-data|assume-role*|create-access-key|export-credentials
    risk: forbidden
    reason: it prints a secret
  - {command: aws * get-parameter*|get-api-key*, with: [--with-decryption, --include-value, --include-values], risk: forbidden, reason: it prints a secret}
  - {command: aws configure get *key*|*token*, risk: forbidden, reason: it prints a secret}
