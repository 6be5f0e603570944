"""Secrets in their issuers' formats, made from a seed. Nothing here comes from the redactor.

In a shape, `<b36>` stands for 36 secret characters of the alphabet `b`.
"""

import base64
import json
import random
import re
import string
from collections.abc import Iterator
from dataclasses import dataclass

BASE62 = string.ascii_letters + string.digits
ALPHABETS = {
    "b": BASE62,
    "d": string.digits,
    "c": "абвгдежзиклмнопрстуфхцчшэюя",
    "e": BASE62 + "-_.~",
    "h": "0123456789abcdef",
    "l": string.ascii_lowercase + string.digits,
    "p": BASE62 + "!#%*+-_.~",
    "q": BASE62 + "!*-_.~",
    "s": BASE62 + "+/",
    "u": BASE62 + "-_",
    "A": string.ascii_uppercase + "234567",
    "U": string.ascii_uppercase + string.digits,
}
UUID = "<h8>-<h4>-<h4>-<h4>-<h12>"


def jwt(claims: dict[str, str]) -> str:
    parts = [json.dumps(part).encode() for part in [{"alg": "HS256", "typ": "JWT"}, claims]]
    return ".".join(
        [*(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts), "<u43>"]
    )


def armoured(label: str, opening: str, width: int, lines: int) -> str:
    body = [f"{opening}<s{width - len(opening.lstrip())}>", *[f"<s{width}>"] * lines, "<s22>=="]
    return "\n".join([f"-----BEGIN {label}-----", *body, f"-----END {label}-----"])


# These say what they are, and so are set in each of the SETTINGS, most of which give no clue.
TOKENS = {
    "1Password service account": "ops_eyJ<b300>",
    "age identity": "AGE-SECRET-KEY-1<U58>",
    "Anthropic": "sk-ant-api03-<u93>AA",
    "Anthropic OAuth": "sk-ant-oat01-<u93>AA",
    "Atlassian": "ATATT3xFfGF0<u171>=<U8>",
    "AWS access key id": "AKIA<A16>",
    "AWS temporary key id": "ASIA<A16>",
    "Bedrock": "bedrock-api-key-YmVkcm9jay5hbWF6b25hd3MuY29t<s400>=",
    "Cloudflare user": "cfut_<b40><h8>",
    "crates.io": "cio<b32>",
    "Databricks": "dapi<h32>",
    "Devin": "cog_<l52>",
    "DigitalOcean": "dop_v1_<h64>",
    "Discord webhook": "https://discord.com/api/webhooks/1187654321098765432/<u68>",
    "Docker Hub": "dckr_pat_<u27>",
    "Doppler": "dp.pt.<b43>",
    "Entra client secret": "<b3>8Q~<e34>",
    "Figma": "figd_<u40>",
    "Gemini": "AQ.Ab8RN6<u44>",
    "GitHub app": "ghs_<b36>",
    "GitHub classic": "ghp_<b36>",
    "GitHub fine-grained": "github_pat_<b22>_<b59>",
    "GitHub OAuth": "gho_<b36>",
    "GitLab personal": "glpat-<u20>",
    "GitLab runner": "glrt-<u20>",
    "Google API key": "AIza<u35>",
    "Google OAuth access": "ya29.<u160>",
    "Google OAuth client": "GOCSPX-<u28>",
    "Google OAuth refresh": "1//0<u100>",
    "Grafana service account": "glsa_<b32>_<h8>",
    "Groq": "gsk_<b52>",
    "Hugging Face": "hf_<b34>",
    "JWT": jwt({"sub": "ana", "role": "admin"}),
    "Linear": "lin_api_<b40>",
    "Neon": "napi_<l64>",
    "Netlify": "nfp_<b36>",
    "New Relic": "NRAK-<U27>",
    "Notion": "ntn_<d11><b35>",
    "npm": "npm_<b36>",
    "NuGet": "oy2<l43>",
    "NVIDIA": "nvapi-<u64>",
    "OpenAI legacy": "sk-<b20>T3BlbkFJ<b20>",
    "OpenAI project": "sk-proj-<u74>T3BlbkFJ<u74>",
    "OpenRouter": "sk-or-v1-<h64>",
    "Perplexity": "pplx-<b48>",
    "PlanetScale": "pscale_tkn_<u43>",
    "Postman": "PMAK-<h24>-<h34>",
    "Pulumi": "pul-<h40>",
    "PyPI": "pypi-AgEIcHlwaS5vcmc<u150>",
    "Render": "rnd_<b28>",
    "Replicate": "r8_<b37>",
    "Resend": "re_<b8>_<b24>",
    "RubyGems": "rubygems_<h48>",
    "SendGrid": "SG.<u22>.<u43>",
    "Sentry": "sntryu_<h64>",
    "Sentry organization": "sntrys_eyJpYXQiO<b120>=_<s43>",
    "Shopify": "shpat_<h32>",
    "Slack bot": "xoxb-<d13>-<d13>-<b24>",
    "Slack cookie": "xoxd-<b60>%2B<b50>%2F<b40>%3D",
    "Slack user": "xoxp-<d13>-<d13>-<d13>-<h32>",
    "Slack webhook": "https://hooks.slack.com/services/T<U10>/B<U10>/<b24>",
    "Square": "sq0atp-<u22>",
    "Stripe": "sk_live_<b99>",
    "Stripe webhook": "whsec_<b32>",
    "Supabase": "sbp_<h40>",
    "Supabase OAuth": "sbp_oauth_<h40>",
    "Tailscale": "tskey-auth-<b12>CNTRL-<b32>",
    "Vault": "hvs.<u95>",
    "Vercel": "vcp_<b56>",
    "xAI": "xai-<b80>",
}
SETTINGS = ["{}", "try {} and tell me.", "VALUE={}", 'connect("{}")', "| ana | `{}` |"]

# These are told by what stands around them.
IN_CONTEXT = {
    "AWS secret key": ["aws_secret_access_key = <s40>", '"SecretAccessKey": "<s40>",'],
    "AWS session token": ["export AWS_SESSION_TOKEN=IQoJb3JpZ2lu<s400>=="],
    "Azure SAS": ["https://a.blob.core.windows.net/b?sv=2022-11-02&sp=r&sig=<b43>%3D"],
    "Azure storage": ["AccountName=shop;AccountKey=<s86>==;EndpointSuffix=core.windows.net"],
    "Basic header": ["Authorization: Basic <s30>==", "-H 'Proxy-Authorization: Basic <s24>'"],
    "Bearer header": ['curl -H "Authorization: Bearer <u40>"', "{'Authorization': 'Bearer <h32>'}"],
    "Cloudflare": ["CLOUDFLARE_API_TOKEN=<u40>", "X-Auth-Key: <h37>"],
    "Connection string": ["Server=db;User Id=sa;Password=<q16>;Encrypt=true"],
    "Cookie": ["Cookie: theme=dark; sessionid=<l32>", "Set-Cookie: session=<u48>; HttpOnly"],
    "Database URL": ["postgres://app:<q18>@db:5432/shop", "mongodb+srv://app:<b16>@db.test/shop"],
    "Datadog": ["DD_API_KEY=<h32>", "DD-APPLICATION-KEY: <h40>"],
    "Django": ["SECRET_KEY = '<p50>'"],
    "Docker login": ['{"auths": {"registry.test": {"auth": "<s42>=="}}}'],
    "Heroku": [f"HEROKU_API_KEY={UUID}"],
    "kubeconfig": ["    client-key-data: LS0tLS1CRUdJTi<s300>", "    token: <l6>.<l16>"],
    "Kubernetes Secret": [
        "apiVersion: v1\ndata:\n  url: <s42>==\nkind: Secret\nmetadata:\n  name: db",
        "kind: Secret\nmetadata:\n  name: db\nstringData:\n  dsn: <b20>",
        '{"apiVersion": "v1", "data": {"url": "<s42>=="}, "kind": "Secret"}',
    ],
    "netrc": [
        "machine git.test login ana password <b20>",
        "machine git.test\n  login ana\n  password <q10>",
    ],
    "npmrc": [f"//registry.test/:_authToken={UUID}"],
    "OAuth client": ["grant_type=client_credentials&client_secret=<u40>&scope=read"],
    "Password flag": ["mysql -u root -p<b14> shop", "login --password <q14>", "curl -u a:<b14> x"],
    "Password in a sentence": ["the password is <b12>.", "log in as ana with password `<q14>`"],
    "Password in a table": [
        "| User | Password |\n|---|---|\n| ana | <b12> |",
        "user,password\nana,<b12>",
        "| Password | `<q14>` |",
    ],
    "Password in colour": ["DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=<b16>"],
    "Password in Cyrillic": ["DB_PASSWORD=<c12>", "password: '<c10><d2>'"],
    "Password on the next line": ["Password:\n<b12>", "password: |\n  <b16>"],
    "Password setting": ["DB_PASSWORD=<p16>", "  password: '<p12>'", "<password><b14></password>"],
    "pgpass": ["db.test:5432:shop:ana:<q12>", "*:*:*:ana:<b12>"],
    "Private key, EC": [armoured("EC PRIVATE KEY", "MHcCAQEE", 64, 1)],
    "Private key, OpenSSH": [armoured("OPENSSH PRIVATE KEY", "b3BlbnNzaC1rZXktdjEA", 70, 4)],
    "Private key, PGP": [armoured("PGP PRIVATE KEY BLOCK", "\nlQOY", 64, 30)],
    "Private key, PKCS #8": [armoured("PRIVATE KEY", "MIIEvQIBADAN", 64, 24)],
    "Private key, RSA": [armoured("RSA PRIVATE KEY", "MIIEpAIBAAKC", 64, 23)],
    "Redis URL": ["redis://:<b24>@cache:6379/0"],
    "Telegram bot": [
        "TELEGRAM_BOT_TOKEN=7012345678:AA<u33>",
        "https://api.telegram.org/bot7012345678:AA<u33>/getMe",
    ],
    "Twilio": ["TWILIO_AUTH_TOKEN=<h32>", 'const authToken = "<h32>";'],
    "WireGuard": ["[Interface]\nPrivateKey = <s43>="],
}


@dataclass
class Secret:
    kind: str
    text: str
    # The runs of `text` that must not be readable afterwards.
    parts: list[str]


def invent(kind: str, shape: str, source: random.Random) -> Secret:
    parts: list[str] = []

    def draw(slot: re.Match[str]) -> str:
        parts.append("".join(source.choices(ALPHABETS[slot[1]], k=int(slot[2]))))
        return parts[-1]

    return Secret(kind, re.sub(r"<(\w)(\d+)>", draw, shape), parts)


def of_every_kind(each: int, seed: int) -> Iterator[Secret]:
    source = random.Random(seed)
    tokens = {
        kind: [setting.format(shape) for setting in SETTINGS] for kind, shape in TOKENS.items()
    }
    for kind, shapes in (tokens | IN_CONTEXT).items():
        for n in range(each):
            yield invent(kind, shapes[n % len(shapes)], source)
