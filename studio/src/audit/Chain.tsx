import { useMutation } from "@tanstack/react-query";
import { ShieldCheck } from "lucide-react";
import { http, messageOf, type Schemas } from "../api/client";
import { useMe } from "../shell/session";
import { Button, counted, Notice, visible, When } from "../ui";

const OPERATORS = "default";

/** Whether the journal is as it was written. A check reads all of it, so it is made only on demand. */
export function Chain() {
  const verify = useMutation({ mutationFn: async () => (await http.GET("/audit/verify")).data });
  const { data: check, error, isPending } = verify;
  if (useMe().tenant !== OPERATORS) {
    return (
      <Notice>
        Records are chained, so a changed one shows. Verifying covers all tenants: ask an admin of the default tenant,
        or whoever can run <code>lockgate audit verify</code> on the server.
      </Notice>
    );
  }
  const action = (
    <Button icon={ShieldCheck} isPending={isPending} onPress={() => verify.mutate()}>
      {check ? "Verify again" : "Verify the chain"}
    </Button>
  );
  return (
    <Notice tone={error || check?.ok === false ? "danger" : check ? "good" : "accent"} action={action}>
      <div role="status">
        {verify.isIdle && "Records are chained. Verify that none was changed, moved or removed."}
        {isPending && "Checking every record. A large journal takes a while."}
        {error && messageOf(error)}
        {check && <Findings check={check} time={verify.submittedAt} />}
      </div>
    </Notice>
  );
}

function Findings({ check, time }: { check: Schemas["Verification"]; time: number }) {
  const problems = new Set(check.problems.map(tell));
  return (
    <>
      <strong>{check.ok ? "The chain is intact." : `The chain has ${counted(problems.size, "problem")}.`}</strong>{" "}
      Checked {counted(check.records, "record")} in {counted(check.threads, "thread")}, <When time={time} />.
      {check.unwitnessed > 0 && ` The witness does not know ${counted(check.unwitnessed, "thread")}.`}
      {check.accepted > 0 && ` An operator has accepted the rollback of ${counted(check.accepted, "chain")}.`}
      {!check.ok && (
        <>
          <ul className="audit-problems">
            {[...problems].map((problem) => (
              <li key={problem}>{problem}</li>
            ))}
          </ul>
          Keep a copy of the database, and find out who could write to it. If an older copy was put back on purpose,{" "}
          <code>lockgate audit accept</code> lets its threads go on.
        </>
      )}
    </>
  );
}

function tell({ what, thread, owner, tenant, seq }: Schemas["AuditProblem"]): string {
  const place = `Thread ${thread} of ${owner} in ${tenant}${seq === null ? "" : `, record ${seq}`}: `;
  return visible(thread === null ? what : place + what);
}
