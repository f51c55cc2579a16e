import { Button, Notice } from "../../ui";
import { recheck, useCheckState } from "./checking";

/** Says so if what a panel shows of the check is out of date. */
export function CheckFailure() {
  const { error, isBehind } = useCheckState();
  const retry = (
    <Button small isPending={isBehind} onPress={() => recheck()}>
      Check again
    </Button>
  );
  return (
    error && (
      <Notice tone="danger" action={retry}>
        The flow could not be checked as it is now. {error}
      </Notice>
    )
  );
}
