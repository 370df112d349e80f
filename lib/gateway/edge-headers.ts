/**
 * Request headers in which a CDN, load balancer or identity proxy in front of Headgate describes
 * the user, the network or its own credentials. `*` matches any text, and `-` also matches `_`.
 */
const edgeHeadersByVendor: Readonly<Record<string, string>> = {
  "Any proxy": `forwarded forwarded-for x-forwarded* via cdn-loop x-real-* x-original-* x-originating-ip
    *client-ip *-real-ip *-connecting-ip x-client-port
    x-proxyuser-ip x-host x-scheme x-url-scheme x-rewrite-url front-end-https x-request-start
    x-queue-start x-geo-* x-geoip-* x-country-code surrogate-capability x-varnish x-nginx-proxy`,
  Browsers: "cookie origin referer sec-fetch-* sec-ch-*",
  "Client certificates": `client-cert* x-client-cert* x-client-dn x-client-verify ssl-client-* x-ssl-*
    x-tls-*`,
  "Any identity proxy": `remote-* x-remote-* x-webauth-* x-authenticated-* x-access-token x-id-token
    x-userinfo x-jwt-* oidc-* x-token-user-* x-token-subject x-auth-user* x-auth-email x-user x-email
    x-refresh-token`,
  Akamai: "akamai-* x-akamai-*",
  AWS: `cloudfront-* x-amz-cf-* x-amzn-oidc-* x-amzn-mtls-* x-amzn-tls-* x-amzn-trace-id x-amzn-waf-*
    x-amzn-ava-* x-amzn-vpce-* x-amzn-lattice-* x-amzn-apigateway-* x-amzn-request-context
    x-amzn-lambda-context x-origin-verify`,
  Azure: `x-azure-* x-fd-* x-appgw-* x-arr-* x-ms-client-principal* x-ms-token-* x-ms-original-url
    x-ms-proxy x-waws-* x-appservice-* x-site-deployment-id disguised-host was-default-hostname`,
  Authentik: "x-authentik-*",
  Bunny: "cdn-*",
  Cloudflare: "cf-*",
  Envoy: "x-envoy-*",
  Fastly: "fastly-* x-timer x-sigsci-*",
  Fly: "fly-*",
  Google: `x-goog-iap-* x-goog-authenticated-user-* x-serverless-authorization x-cloud-trace-context
    x-appengine-* x-client-geo-* x-client-region x-apigateway-api-userinfo x-endpoint-api-userinfo`,
  "IBM, Oracle and SiteMinder": "iv-user* iv-groups iv-creds iv-remote-address oam-* sm-*",
  Imperva: "incap-*",
  Kong: "x-kong-* x-consumer-* x-credential-* x-anonymous-consumer",
  Linkerd: "l5d-*",
  Netlify: "x-nf-* netlify-* x-country x-bb-*",
  ngrok: "ngrok-* x-ngrok-*",
  "oauth2-proxy": "x-auth-request-* gap-auth gap-signature",
  Pomerium: "x-pomerium-*",
  Railway: "x-railway-*",
  Render: "rndr-id render-proxy-ttl",
  Sucuri: "x-sucuri-*",
  Tailscale: "tailscale-*",
  Teleport: "teleport-* x-teleport-*",
  Traefik: "x-replaced-path",
  Vercel: "x-vercel-*",
  Vouch: "x-vouch-*",
};

/** Headers of AI gateways and their SDKs that share a prefix with the above. */
const providerHeaderNames = "cf-aig-* x-vercel-ai-*";

function compileNames(names: string): string {
  return `(?:${names.split(/\s+/).join("|").replaceAll("*", ".*").replaceAll("-", "[-_]")})$`;
}

const edgeHeaderNames = Object.values(edgeHeadersByVendor).join(" ");
const edgeHeader = new RegExp(
  `^(?!${compileNames(providerHeaderNames)})${compileNames(edgeHeaderNames)}`,
);

/** Clients choose the names, so the cache must be bounded. */
const MAX_CACHED_NAMES = 256;
const isEdgeByName = new Map<string, boolean>();

/** `name` must be in lower case. */
export function isEdgeHeader(name: string): boolean {
  if (isEdgeByName.size >= MAX_CACHED_NAMES) isEdgeByName.clear();
  return isEdgeByName.get(name) ?? isEdgeByName.getOrInsert(name, edgeHeader.test(name));
}
