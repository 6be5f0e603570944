// An OpenID Connect provider on loopback: `node provider.js REDIRECT_URL CLIENT_SECRET` prints its issuer.
// Its client is `rookery`. Any login passes, as that address; `ADDRESS#FAULT` is another account with a fault.
import { Buffer } from "node:buffer";
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import process from "node:process";
import Provider from "oidc-provider";

/** @type {Record<string, object | undefined>} */
const FAULTS = {
  issuer: { iss: "http://127.0.0.1/other" },
  audience: { aud: "other" },
  party: { azp: "other" },
  expired: { exp: 1 },
  nonce: { nonce: "other" },
  stale: { auth_time: 1 },
  signature: {},
};

const [redirect, secret] = process.argv.slice(2);
const newKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
const key = newKey();
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;

const provider = new Provider(issuer, {
  clients: [{ client_id: "rookery", client_secret: secret, redirect_uris: [redirect] }],
  jwks: { keys: [key.export({ format: "jwk" })] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"] },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: sub.split("#")[0], email_verified: !sub.endsWith("#unverified") }),
  }),
});

provider.use(async (context, next) => {
  await next();
  const answer = /** @type {{ id_token?: string } | undefined} */ (context.body);
  if (!answer?.id_token) return;
  const [header, payload] = answer.id_token.split(".");
  const claims = JSON.parse(Buffer.from(payload, "base64url").toString());
  const fault = claims.sub.split("#")[1];
  if (!FAULTS[fault]) return;
  const signed = `${header}.${Buffer.from(JSON.stringify({ ...claims, ...FAULTS[fault] })).toString("base64url")}`;
  const signature = sign("sha256", Buffer.from(signed), fault === "signature" ? newKey() : key);
  answer.id_token = `${signed}.${signature.toString("base64url")}`;
});

server.on("request", provider.callback());
process.stdout.write(`${issuer}\n`);
