import type { DataSourcePluginOptionsEditorProps } from '@grafana/data';
import { Field, Input, SecretInput, SecretTextArea, Stack, Switch, Text } from '@grafana/ui';
import type { ReactNode } from 'react';
import type { Flag, Secrets, Settings } from '../types';

export type Form = DataSourcePluginOptionsEditorProps<Settings, Secrets>;

export const WIDTH = 40;

export const isOn = (flag: Flag | undefined) => flag === true || flag === 'true';

/** Saves settings and secrets together. An empty secret erases the stored one. */
export function update({ options, onOptionsChange }: Form, settings: Partial<Settings>, secrets: Secrets = {}): void {
  const touched = Object.fromEntries(Object.keys(secrets).map((name) => [name, false]));
  onOptionsChange({
    ...options,
    jsonData: { ...options.jsonData, ...settings },
    secureJsonData: { ...options.secureJsonData, ...secrets },
    secureJsonFields: { ...options.secureJsonFields, ...touched },
  });
}

export function Section({ title, about, children }: { title: string; about?: string; children: ReactNode }) {
  return (
    <Stack direction="column" gap={2} role="region" aria-label={title}>
      <div>
        <Text element="h3">{title}</Text>
        {about && <Text color="secondary">{about}</Text>}
      </div>
      <div>{children}</div>
    </Stack>
  );
}

interface Props<Name = keyof Settings> {
  form: Form;
  name: Name;
  label: string;
  description?: string;
  placeholder?: string;
}

export function TextSetting({ form, name, label, description, placeholder }: Props) {
  return (
    <Field label={label} description={description}>
      <Input
        id={name}
        width={WIDTH}
        placeholder={placeholder}
        value={String(form.options.jsonData[name] ?? '')}
        onChange={(event) => update(form, { [name]: event.currentTarget.value })}
      />
    </Field>
  );
}

export function NumberSetting({ form, name, label, description, placeholder, max }: Props & { max?: number }) {
  const text = String(form.options.jsonData[name] ?? '');
  const invalid = !/^\d*\.?\d*$/.test(text) || Number(text) > (max ?? Infinity);
  const parse = (typed: string) => (typed === '' ? undefined : /^\d+$/.test(typed) ? Number(typed) : typed);
  return (
    <Field
      label={label}
      description={description}
      invalid={invalid}
      error={max ? `Enter a number up to ${max}.` : 'Enter a number.'}
    >
      <Input
        id={name}
        width={WIDTH / 2}
        inputMode="numeric"
        placeholder={placeholder}
        value={text}
        onChange={(event) => update(form, { [name]: parse(event.currentTarget.value.trim()) })}
      />
    </Field>
  );
}

export function SwitchSetting({ form, name, label, description }: Props) {
  const value = isOn(form.options.jsonData[name] as Flag | undefined);
  return (
    <Field label={label} description={description}>
      <Switch id={name} value={value} onChange={() => update(form, { [name]: !value })} />
    </Field>
  );
}

/** The props of an input for the secret `name`. */
export function secretProps(form: Form, name: string) {
  return {
    isConfigured: Boolean(form.options.secureJsonFields?.[name]),
    value: form.options.secureJsonData?.[name] ?? '',
    onChange: (event: { currentTarget: { value: string } }) => update(form, {}, { [name]: event.currentTarget.value }),
    onReset: () => update(form, {}, { [name]: '' }),
  };
}

export function PasswordSetting({ form, name, label }: Props<string>) {
  return (
    <Field label={label}>
      <SecretInput id={name} width={WIDTH} autoComplete="new-password" {...secretProps(form, name)} />
    </Field>
  );
}

export function PemSetting({ form, name, label, placeholder }: Props<string>) {
  return (
    <Field label={label}>
      <SecretTextArea id={name} cols={66} rows={5} placeholder={placeholder} {...secretProps(form, name)} />
    </Field>
  );
}
