// `provider.cjs MODULES PORT`: oidc-provider on loopback, with a user who agrees to everything.
// POST /test/grants gives the grant types since it was last asked. POST /test/rotate replaces the signing key.

const { generateKeyPairSync, randomUUID } = require("node:crypto");
const { createServer } = require("node:http");

const [modules, port] = process.argv.slice(2);
const { Provider } = require(`${modules}/oidc-provider`);
// A new key takes a new instance, and clients and grants must outlive the old one.
const adapter = require(`${modules}/oidc-provider/lib/adapters/memory_adapter.js`).createMemoryAdapter(0);
const grants = [];
let provider;

function rotate() {
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
  const kid = randomUUID();
  provider = new Provider(`http://127.0.0.1:${port}`, {
    adapter,
    jwks: { keys: [{ ...key, kid }] },
    cookies: { keys: ["test"] },
    scopes: ["openid", "offline_access", "mcp", "write"],
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    ttl: { AccessToken: 8 },
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_, audience) => ({ audience, scope: "mcp write", accessTokenFormat: "jwt" }),
      },
    },
  });
  provider.on("grant.success", (context) => grants.push(context.oidc.params.grant_type));
  provider.on("server_error", (_, error) => console.error(error));
  return kid;
}

async function agree(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "ana", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, params.scope);
  const result = { login: { accountId: "ana" }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

rotate();
createServer((request, response) => {
  if (request.url === "/test/grants") response.end(JSON.stringify(grants.splice(0)));
  else if (request.url === "/test/rotate") response.end(JSON.stringify(rotate()));
  else if (request.url.startsWith("/interaction/")) agree(request, response);
  else provider.callback()(request, response);
}).listen(port, "127.0.0.1");
