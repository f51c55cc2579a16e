import { ROOT } from "../api/client";
import { Exact } from "../ui";

/** How an MCP client reaches the flows of a project. */
export function Mcp({ projectId, name }: { projectId: string; name: string }) {
  const url = `${ROOT}/projects/${encodeURIComponent(projectId)}/mcp`;
  const server = { type: "http", url, headers: { Authorization: "Bearer YOUR_KEY" } };
  return (
    <>
      <p className="muted">
        Each flow of the project that has no errors is a tool at this address. Calls count as untrusted, so their
        actions wait for your approval.
      </p>
      <Exact value={url} copy="Copy the address" />
      <Exact value={{ mcpServers: { [name]: server } }} copy="Copy the client's settings" />
    </>
  );
}
