import type { Connection } from "#client/request.ts";
import { TOKEN_PREFIX } from "#contract/principal.ts";
import type { ProviderEndpoint } from "#contract/providers.ts";

/** The variables from which SDKs and coding agents read an API key, headers or inline settings. */
const CREDENTIAL_VARIABLE = /(^|_)(API_KEY|AUTH_TOKEN|CUSTOM_HEADERS|CONFIG_CONTENT)$/;
const HEADGATE_KEY = new RegExp(`(?<![\\w-])${TOKEN_PREFIX}[\\w-]{48,}`, "g");

/** An `undefined` value removes the variable. */
export type EnvironmentVariables = Record<string, string | undefined>;

function buildSdkVariables(
  url: string,
  key: string,
  endpoint: ProviderEndpoint,
): EnvironmentVariables {
  const baseUrl = url + endpoint.versionedPath;
  switch (endpoint.format) {
    case "openai":
      return { OPENAI_BASE_URL: baseUrl, OPENAI_API_BASE: baseUrl, OPENAI_API_KEY: key };
    case "anthropic":
      return {
        ANTHROPIC_BASE_URL: baseUrl,
        ANTHROPIC_API_KEY: key,
        ANTHROPIC_AUTH_TOKEN: undefined,
      };
    case "gemini":
      return {
        GOOGLE_GEMINI_BASE_URL: url + endpoint.path,
        GEMINI_API_KEY: key,
        GOOGLE_API_KEY: undefined,
        GOOGLE_GENAI_USE_VERTEXAI: undefined,
      };
  }
}

/** Returns the variables that hold a Headgate key, with `key` in its place. */
function rebindKeys(token: string | undefined, key: string): EnvironmentVariables {
  // In a nested run, the SDK variables contain the parent's key, but calls belong to this activity.
  const knownKeys = [token, process.env.HEADGATE_KEY].filter(Boolean);
  const variables: EnvironmentVariables = {};
  for (const [name, value = ""] of Object.entries(process.env)) {
    if (knownKeys.includes(value)) variables[name] = key;
    else if (CREDENTIAL_VARIABLE.test(name)) variables[name] = value.replace(HEADGATE_KEY, key);
  }
  return variables;
}

/** Replaces each Headgate key with the activity's key, and removes the server's secrets. */
export function buildProgramEnvironment(
  { url, token }: Connection,
  activity: { readonly id: string; readonly key: string },
  endpoints: readonly ProviderEndpoint[],
): EnvironmentVariables {
  return Object.assign(
    rebindKeys(token, activity.key),
    {
      HEADGATE_URL: url,
      HEADGATE_TOKEN: activity.key,
      HEADGATE_KEY: activity.key,
      HEADGATE_ACTIVITY: activity.id,
      HEADGATE_ADMIN_TOKEN: undefined,
      HEADGATE_SECRET: undefined,
      HEADGATE_DATABASE_URL: undefined,
    },
    ...endpoints.map((endpoint) => buildSdkVariables(url, activity.key, endpoint)),
  );
}
