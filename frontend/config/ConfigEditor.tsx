import { Alert, Box, Button, CollapsableSection, Field, Input, Stack } from '@grafana/ui';
import { List } from '../ui/List';
import { Acceleration } from './Acceleration';
import {
  type Form,
  isOn,
  NumberSetting,
  PasswordSetting,
  PemSetting,
  Section,
  SwitchSetting,
  TextSetting,
  update,
  WIDTH,
} from './fields';
import { Headers } from './Headers';

export function ConfigEditor(form: Form) {
  const { httpHeaders, customSettings, forwardGrafanaHeaders, oauthPassThru } = form.options.jsonData;
  const hasAdvanced =
    Boolean(httpHeaders?.length || customSettings?.length) || isOn(forwardGrafanaHeaders) || isOn(oauthPassThru);
  return (
    <Box maxWidth={100}>
      <Stack direction="column" gap={3}>
        <Server form={form} />
        <Section title="Credentials" about="Rollhouse only reads. Give it a user that can do nothing else.">
          <Stack columnGap={2} wrap="wrap">
            <TextSetting form={form} name="username" label="Username" placeholder="default" />
            <PasswordSetting form={form} name="password" label="Password" />
            <TextSetting form={form} name="defaultDatabase" label="Default database" placeholder="default" />
            <TextSetting form={form} name="defaultTable" label="Default table" placeholder="Where new queries start" />
          </Stack>
        </Section>
        <Acceleration form={form} />
        <CollapsableSection label="Limits, identity, headers and ClickHouse settings" isOpen={hasAdvanced}>
          <Advanced form={form} />
        </CollapsableSection>
      </Stack>
    </Box>
  );
}

function Server({ form }: { form: Form }) {
  const settings = form.options.jsonData;
  const secure = isOn(settings.secure);
  const usualPort = secure ? 8443 : 8123;
  const pem = (what: string) => `-----BEGIN ${what}-----`;
  return (
    <Section title="Server" about="Rollhouse connects to ClickHouse's HTTP interface, not to the native port.">
      {settings.protocol === 'native' && (
        <Alert severity="warning" title="These settings are for the native protocol">
          <Button size="sm" variant="secondary" onClick={() => update(form, { protocol: 'http', port: usualPort })}>
            Use HTTP on port {usualPort}
          </Button>
        </Alert>
      )}
      <Stack columnGap={2} wrap="wrap">
        <Field label="Host" required>
          <Input
            id="host"
            width={WIDTH}
            placeholder="clickhouse.example.com"
            value={settings.host ?? settings.server ?? ''}
            onChange={(event) => update(form, { host: event.currentTarget.value.trim(), server: undefined })}
          />
        </Field>
        <NumberSetting form={form} name="port" label="Port" placeholder={String(usualPort)} max={65535} />
      </Stack>
      <TextSetting form={form} name="path" label="Path" description="Only if a proxy serves ClickHouse under one." />
      <SwitchSetting form={form} name="secure" label="Use TLS" />
      {secure && (
        <>
          <SwitchSetting form={form} name="tlsAuthWithCACert" label="Trust a private CA" />
          {isOn(settings.tlsAuthWithCACert) && (
            <PemSetting form={form} name="tlsCACert" label="CA certificate" placeholder={pem('CERTIFICATE')} />
          )}
          <SwitchSetting form={form} name="tlsAuth" label="Present a client certificate" />
          {isOn(settings.tlsAuth) && (
            <>
              <PemSetting
                form={form}
                name="tlsClientCert"
                label="Client certificate"
                placeholder={pem('CERTIFICATE')}
              />
              <PemSetting form={form} name="tlsClientKey" label="Client key" placeholder="In PEM form" />
            </>
          )}
          <SwitchSetting
            form={form}
            name="tlsSkipVerify"
            label="Skip verification"
            description="Accepts any certificate, so anyone on the way can pose as the server."
          />
        </>
      )}
    </Section>
  );
}

function Advanced({ form }: { form: Form }) {
  return (
    <>
      <Stack columnGap={2} wrap="wrap">
        <NumberSetting form={form} name="dialTimeout" label="Connect timeout (s)" placeholder="10" />
        <NumberSetting form={form} name="queryTimeout" label="Query timeout (s)" placeholder="60" />
        <NumberSetting form={form} name="maxOpenConns" label="Most connections" placeholder="50" />
        <NumberSetting form={form} name="rowLimit" label="Most rows in a result" placeholder="1000000" />
      </Stack>
      <SwitchSetting
        form={form}
        name="oauthPassThru"
        label="Forward OAuth identity"
        description="Queries run with the viewer's token. Each identity has its own cache."
      />
      {isOn(form.options.jsonData.oauthPassThru) && (
        <SwitchSetting
          form={form}
          name="oauthPassThruAllowFallback"
          label="Fall back to the credentials above"
          description="For requests that have no token, such as alert rules."
        />
      )}
      <SwitchSetting
        form={form}
        name="forwardGrafanaHeaders"
        label="Forward Grafana's headers"
        description="Passes on headers such as X-Grafana-User, for a proxy in front of ClickHouse."
      />
      <Field label="HTTP headers" description="Sent with every request.">
        <Headers form={form} />
      </Field>
      <Field label="ClickHouse settings" description="Applied to every query.">
        <List
          noun="setting"
          items={form.options.jsonData.customSettings ?? []}
          blank={{ setting: '', value: '' }}
          onChange={(customSettings) => update(form, { customSettings })}
        >
          {(row, change) =>
            (['setting', 'value'] as const).map((part) => (
              <Input
                key={part}
                aria-label={part === 'setting' ? 'Setting name' : 'Setting value'}
                placeholder={part === 'setting' ? 'Name' : 'Value'}
                width={part === 'setting' ? 26 : 30}
                value={row[part]}
                onChange={(event) => change({ [part]: event.currentTarget.value })}
              />
            ))
          }
        </List>
      </Field>
    </>
  );
}
