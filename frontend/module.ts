import { DataSourcePlugin } from '@grafana/data';
import { ConfigEditor } from './config/ConfigEditor';
import { DataSource } from './datasource';
import { QueryEditor } from './editor/QueryEditor';
import { Inspector } from './indicator/Inspector';
import type { Query, Secrets, Settings } from './types';

export const plugin = new DataSourcePlugin<DataSource, Query, Settings, Secrets>(DataSource)
  .setConfigEditor(ConfigEditor)
  .setQueryEditor(QueryEditor)
  .setMetadataInspector(Inspector);
