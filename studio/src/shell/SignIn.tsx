import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, http, ME, messageOf, queries, ROOT } from "../api/client";
import { Button, Form, Notice, TextField } from "../ui";
import mark from "./mark.svg";

export function SignIn() {
  const [given, setGiven] = useState({ user: "", password: "", tenant: "" });
  const offersSso = api.useQuery("get", "/auth/ways").data?.sso;
  const signIn = useMutation({
    mutationFn: () => http.POST("/auth/login", { body: { ...given, tenant: given.tenant || "default" } }),
    onSuccess: () => queries.invalidateQueries({ queryKey: ME }),
    gcTime: 0, // The cache would keep this function, and with it the password.
  });
  const field = (name: keyof typeof given) => ({
    value: given[name],
    onChange: (value: string) => setGiven({ ...given, [name]: value }),
  });
  return (
    <main className="sign-in">
      <Form className="card stack" onSubmit={signIn.mutate}>
        <img src={mark} alt="" width={40} height={40} />
        <h1>Sign in to Lockgate</h1>
        {offersSso && (
          <a className="button" href={`${ROOT}/auth/sso`}>
            Sign in with single sign-on
          </a>
        )}
        <TextField label="User" autoComplete="username" isRequired {...field("user")} />
        <TextField label="Password" type="password" autoComplete="current-password" isRequired {...field("password")} />
        <TextField label="Tenant" placeholder="default" {...field("tenant")} />
        {signIn.error && <Notice tone="danger">{messageOf(signIn.error)}</Notice>}
        <Button type="submit" variant="primary" isPending={signIn.isPending}>
          Sign in
        </Button>
        <p className="muted small">
          No password yet? On the server, <code>lockgate users link NAME</code> prints a link that signs you in once.
        </p>
      </Form>
    </main>
  );
}
