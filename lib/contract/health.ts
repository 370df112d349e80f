import * as z from "zod";

export const healthSchema = z.strictObject({
  status: z.enum(["ok", "degraded"]).describe("`degraded` if there is any problem"),
  problems: z.array(z.string()).describe("What is failing, such as database writes"),
  simulated: z.literal(true).optional().describe("Present in the demo"),
});

export type Health = z.infer<typeof healthSchema>;
