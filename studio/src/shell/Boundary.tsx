import { Component, type ReactNode } from "react";
import { Failure } from "../ui";

/** Keeps the navigation working when one page fails, as after an upgrade that has removed its files. */
export class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown) {
    return { error };
  }

  render() {
    const { error } = this.state;
    return error ? <Failure error={error} onRetry={() => location.reload()} /> : this.props.children;
  }
}
