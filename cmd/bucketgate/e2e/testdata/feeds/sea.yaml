# NOAA's weekly sea surface temperatures: four title lines, then fields that touch.
name: sea
source:
  files: {path: incoming/*.for}
format:
  fixed: {skip: 4}
columns:
  week: {type: date, from: 2-10, format: "%d%b%Y", required: true}
  nino12: {type: "decimal(3,1)", from: 16-19}
  nino12_anomaly: {type: "decimal(3,1)", from: 20-23}
  nino3: {type: "decimal(3,1)", from: 29-32}
  nino3_anomaly: {type: "decimal(3,1)", from: 33-36}
  nino34: {type: "decimal(3,1)", from: 42-45}
  nino34_anomaly: {type: "decimal(3,1)", from: 46-49}
  nino4: {type: "decimal(3,1)", from: 55-58}
  nino4_anomaly: {type: "decimal(3,1)", from: 59-62}
deliver:
  fact_sea:
    kind: fact
    columns: [week, nino12, nino12_anomaly, nino3, nino3_anomaly, nino34, nino34_anomaly, nino4, nino4_anomaly]
