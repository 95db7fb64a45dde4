{{- if and .Values.hold.freeze (include "pv-labeler.since" (list . "1.30")) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "pv-labeler.metadata" (dict "root" . "suffix" "-freeze" "clusterScoped" true) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [persistentvolumes]
        operations: [UPDATE]
  matchConditions:
    - name: held
      expression: {{ include "pv-labeler.wasHeld" . | quote }}
  validations:
    - expression: object.spec.?claimRef == oldObject.spec.?claimRef
      messageExpression: >-
        'PersistentVolume ' + object.metadata.name + ' is held until pv-labeler knows its zone. ' +
        'For the cause, run: kubectl describe pv ' + object.metadata.name
---
{{ include "pv-labeler.policyBinding" (list . "-freeze") }}
{{- end }}
