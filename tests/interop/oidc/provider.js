// oidc-provider as a SMART authorization server. Prints its address, reads its clients as one line
// of JSON, prints "ready", and ends when its input closes.
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const input = createInterface(process.stdin).on("close", () => process.exit());
console.log(issuer);
const { clients, scopes, patient } = JSON.parse((await once(input, "line"))[0]);

const provider = new Provider(issuer, {
  clients,
  scopes,
  claims: { openid: ["sub"], fhirUser: ["fhirUser"] },
  conformIdTokenClaims: false,
  extraParams: ["aud", "launch"],
  enabledJWA: { clientAuthSigningAlgValues: ["RS384", "ES384"] },
  features: { revocation: { enabled: true } },
  pkce: { required: () => true },
  issueRefreshToken: (ctx, client, code) => code.scopes.has("online_access"),
  rotateRefreshToken: true,
  ttl: { AccessToken: 570 },
  findAccount: (ctx, id) => ({
    accountId: id,
    claims: () => ({ sub: id, fhirUser: `Practitioner/${id}` }),
  }),
});
provider.use(async (ctx, next) => {
  await next();
  if (ctx.oidc?.route === "token" && ctx.status === 200) ctx.body.patient = patient;
});
server.on("request", provider.callback());
console.log("ready");
