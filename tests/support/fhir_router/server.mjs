// Medplum's FHIR router and validator on loopback: node server.mjs PORT
// Under /open it asks for nothing. Under /closed it wants a token from POST /token.
// That takes a secret, or an assertion as SMART Backend Services has it, from a key sent to /key.
// Under /open alone, transactions are strict, and so limited in size.
import { verify } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import * as core from "@medplum/core";
import { readJson } from "@medplum/definitions";
import { FhirRouter, MemoryRepository, makeSimpleRequest } from "@medplum/fhir-router";

for (const name of ["types", "resources"]) {
  core.indexStructureDefinitionBundle(readJson(`fhir/r4/profiles-${name}.json`));
}
core.indexSearchParameterBundle(readJson("fhir/r4/search-parameters.json"));
const [router, repository] = [new FhirRouter(), new MemoryRepository()];
const client = `Basic ${btoa("clinic:open%20sesame")}`;

let publicKey = null;
const used = new Set();

function isSigned(form, audience) {
  const parts = (form.get("client_assertion") ?? "").split(".");
  if (parts.length !== 3 || !form.get("client_assertion_type").endsWith("jwt-bearer")) return false;
  const [header, claims] = parts.slice(0, 2).map((part) => JSON.parse(Buffer.from(part, "base64url")));
  const key = { key: publicKey, dsaEncoding: "ieee-p1363" };
  const signed = verify("sha384", Buffer.from(`${parts[0]}.${parts[1]}`), key, Buffer.from(parts[2], "base64url"));
  const left = claims.exp - Date.now() / 1000;
  const fresh = left > 0 && left <= 300 && !used.has(claims.jti) && used.add(claims.jti);
  const ours = claims.iss === "clinic" && claims.sub === "clinic" && claims.aud === audience;
  return signed && fresh && ours && header.typ === "JWT" && header.kid === "k1";
}

async function answer(request) {
  const [body, { authorization }] = [await text(request), request.headers];
  const [, door, path] = request.url.match(/^\/(\w+)\/?(.*)/);
  if (door === "key") return [200, (publicKey = body)];
  if (door === "token") {
    const signed = isSigned(new URLSearchParams(body), `http://${request.headers.host}/token`);
    const known = (signed || authorization === client) && body.includes("grant_type=client_credentials");
    return known ? [200, { access_token: "granted" }] : [401, { error: "invalid_client" }];
  }
  if (door !== "open" && authorization !== "Bearer granted") {
    return [401, core.badRequest(`${authorization} is not known`)];
  }
  const sent = body ? JSON.parse(body) : undefined;
  try {
    if (sent) core.validateResource(sent);
    const simple = makeSimpleRequest(request.method, `/${path}`, sent);
    const [outcome, resource] = await router.handleRequest(
      { ...simple, config: { transactions: door === "open" } },
      repository,
    );
    return [core.getStatus(outcome), resource ?? outcome];
  } catch (error) {
    return [400, core.normalizeOperationOutcome(error)];
  }
}

createServer(async (request, response) => {
  const [status, body] = await answer(request);
  response.writeHead(status, { "Content-Type": "application/fhir+json" }).end(JSON.stringify(body));
}).listen(Number(process.argv[2]), "127.0.0.1");
