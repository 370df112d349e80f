import "./check-node-version.cjs";

// A static import would fail on an unsupported version of Node before the check runs.
import("./start.ts");
