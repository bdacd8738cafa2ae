"""The submit commands by name: their other spellings, and the attributes that most of them set."""

from dataclasses import dataclass
from enum import Enum, auto


class Kind(Enum):
    EXPRESSION = auto()
    TEXT = auto()
    LABEL = auto()
    """Text that may stand in double quotes."""
    PATH = auto()
    """Made absolute, from the job's directory."""
    INTEGER = auto()
    BOOLEAN = auto()


@dataclass(frozen=True, slots=True)
class Plain:
    """A command that sets one attribute, whose name is another spelling of the command."""

    attribute: str
    kind: Kind


def _plain(kind: Kind, **attributes: str) -> dict[str, Plain]:
    return {command: Plain(attribute, kind) for command, attribute in attributes.items()}


PLAIN = {
    **_plain(
        Kind.EXPRESSION,
        allowed_execute_duration="AllowedExecuteDuration",
        allowed_job_duration="AllowedJobDuration",
        batch_runtime="BatchRuntime",
        job_lease_duration="JobLeaseDuration",
        job_max_vacate_time="JobMaxVacateTime",
        keep_claim_idle="KeepClaimIdle",
        leave_in_queue="LeaveJobInQueue",
        max_job_retirement_time="MaxJobRetirementTime",
        max_transfer_input_mb="MaxTransferInputMB",
        max_transfer_output_mb="MaxTransferOutputMB",
        next_job_start_delay="NextJobStartDelay",
        noop_job="IsNoopJob",
        noop_job_exit_code="NoopJobExitCode",
        noop_job_exit_signal="NoopJobExitSignal",
        on_exit_hold="OnExitHold",
        on_exit_hold_reason="OnExitHoldReason",
        on_exit_hold_subcode="OnExitHoldSubCode",
        on_exit_remove="OnExitRemove",
        periodic_hold="PeriodicHold",
        periodic_hold_reason="PeriodicHoldReason",
        periodic_hold_subcode="PeriodicHoldSubCode",
        periodic_release="PeriodicRelease",
        periodic_remove="PeriodicRemove",
        periodic_vacate="PeriodicVacate",
        stack_size="StackSize",
        want_graceful_removal="WantGracefulRemoval",
    ),
    **_plain(
        Kind.TEXT,
        arc_resources="ArcResources",
        arc_rte="ArcRte",
        aws_access_key_id_file="EC2AccessKeyId",
        aws_region="AWSRegion",
        aws_secret_access_key_file="EC2SecretAccessKey",
        batch_extra_submit_args="BatchExtraSubmitArgs",
        batch_project="BatchProject",
        batch_queue="BatchQueue",
        checkpoint_destination="CheckpointDestination",
        container_service_names="ContainerServiceNames",
        cron_day_of_month="CronDayOfMonth",
        cron_day_of_week="CronDayOfWeek",
        cron_hour="CronHour",
        cron_minute="CronMinute",
        cron_month="CronMonth",
        dag_node_name="DAGNodeName",
        description="JobDescription",
        docker_network_type="DockerNetworkType",
        docker_pull_policy="DockerPullPolicy",
        dont_encrypt_input_files="DontEncryptInputFiles",
        dont_encrypt_output_files="DontEncryptOutputFiles",
        email_attributes="EmailAttributes",
        encrypt_input_files="EncryptInputFiles",
        encrypt_output_files="EncryptOutputFiles",
        jar_files="JarFiles",
        java_vm_args="JavaVMArgs",
        job_ad_information_attrs="JobAdInformationAttrs",
        job_machine_attrs="JobMachineAttrs",
        manifest_dir="ManifestDir",
        notify_user="NotifyUser",
        on_evict_checks="TransformOnEvict",
        output_destination="OutputDestination",
        primary_unix_group="PrimaryUnixGroup",
        project_name="ProjectName",
        public_input_files="PublicInputFiles",
        remote_grid_resource="Remote_GridResource",
        remote_initialdir="RemoteIwd",
        submit_event_notes="SubmitEventNotes",
        submit_event_user_notes="SubmitEventUserNotes",
        transfer_checkpoint_files="TransferCheckpoint",
        transfer_common_input="CommonInputFiles",
        transfer_plugins="TransferPlugins",
        ulog_execute_attrs="UserLogExecuteEventAttrs",
        use_oauth_services="OAuthServicesNeeded",
    ),
    **_plain(
        Kind.LABEL,
        batch_id="JobBatchId",
        batch_name="JobBatchName",
        container_target_dir="ContainerTargetDir",
        jobset="JobSetName",
        mount_under_scratch="MountUnderScratch",
        starter_debug="JobStarterDebug",
    ),
    **_plain(
        Kind.PATH,
        dagman_log="DAGManNodesLog",
        log="UserLog",
        output_directory="OutputDirectory",
        scitokens_file="ScitokensFile",
        starter_log="JobStarterLog",
        x509userproxy="x509userproxy",
    ),
    **_plain(
        Kind.INTEGER,
        checkpoint_exit_code="SuccessCheckpointExitCode",
        core_size="CoreSize",
        dagman_job_id="DAGManJobId",
        delegate_job_gsi_credentials_lifetime="DelegateJobGSICredentialsLifetime",
        job_machine_attrs_history_length="JobMachineAttrsHistoryLength",
        kill_sig_timeout="KillSigTimeout",
        match_list_length="LastMatchListLength",
        max_idle="JobMaterializeMaxIdle",
        max_materialize="JobMaterializeLimit",
        max_retries="JobMaxRetries",
        priority="JobPrio",
        success_exit_code="JobSuccessExitCode",
    ),
    **_plain(
        Kind.BOOLEAN,
        docker_override_entrypoint="DockerOverrideEntrypoint",
        docker_send_credentials="DockerSendCredentials",
        encrypt_execute_directory="EncryptExecuteDirectory",
        erase_output_and_error_on_restart="EraseOutputAndErrorOnRestart",
        load_profile="LoadProfile",
        log_xml="UserLogUseXML",
        manifest="ManifestDesired",
        preserve_relative_paths="PreserveRelativePaths",
        run_as_owner="RunAsOwner",
        skip_if_dataflow="SkipIfDataflow",
        transfer_container="TransferContainer",
        use_scitokens="UseScitokens",
        use_x509userproxy="UseX509UserProxy",
        want_io_proxy="WantIOProxy",
        want_job_networking="WantJobNetworking",
    ),
}

# Every command that is not plain, and every spelling besides a plain command's attribute.
_OTHER_SPELLINGS = {
    "accounting_group": "AccountingGroup",
    "accounting_group_user": "AcctGroupUser",
    "allow_near_miss": "",
    "arguments": "Args arguments2",
    "aws_access_key_id_file": "s3_access_key_id_file gs_access_key_id_file",
    "aws_secret_access_key_file": "s3_secret_access_key_file gs_secret_access_key_file",
    "concurrency_limits": "",
    "concurrency_limits_expr": "",
    "container_image": "ContainerImage",
    "copy_to_spool": "",
    "cuda_version": "CUDAVersion",
    "deferral_prep_time": "DeferralPrepTime cron_prep_time CronPrepTime",
    "deferral_time": "DeferralTime",
    "deferral_window": "DeferralWindow cron_window CronWindow",
    "disk_usage": "DiskUsage",
    "docker_image": "DockerImage",
    "env": "",
    "environment": "environment2",
    "error": "stderr",
    "executable": "Cmd",
    "getenv": "get_env",
    "gpus_maximum_capability": "GPUsMaxCapability",
    "gpus_minimum_capability": "GPUsMinCapability",
    "gpus_minimum_memory": "GPUsMinMemory",
    "gpus_minimum_runtime": "GPUsMinRuntime",
    "grid_resource": "GridResource",
    "hold": "",
    "hold_kill_sig": "HoldKillSig",
    "image_size": "ImageSize",
    "initialdir": "Iwd initial_dir job_iwd",
    "input": "stdin",
    "java_vm_args": "java_vm_arguments",
    "kill_sig": "KillSig",
    "machine_count": "MachineCount node_count NodeCount",
    "max_idle": "materialize_max_idle",
    "nice_user": "NiceUser",
    "notification": "JobNotification",
    "output": "stdout",
    "priority": "prio",
    "rank": "preferences",
    "remote_universe": "Remote_JobUniverse",
    "remove_kill_sig": "RemoveKillSig",
    "request_cpus": "RequestCpus",
    "request_disk": "RequestDisk",
    "request_gpus": "RequestGPUs",
    "request_memory": "RequestMemory",
    "require_gpus": "RequireGPUs",
    "requirements": "",
    "retry_request_disk": "",
    "retry_request_memory": "",
    "retry_request_memory_increase": "",
    "retry_request_memory_max": "",
    "retry_until": "",
    "shell": "",
    "should_transfer_files": "ShouldTransferFiles",
    "skip_filechecks": "",
    "stream_error": "StreamErr",
    "stream_input": "StreamIn",
    "stream_output": "StreamOut",
    "transfer_error": "TransferErr",
    "transfer_executable": "TransferExecutable",
    "transfer_input": "TransferIn",
    "transfer_input_files": "TransferInputFiles",
    "transfer_output": "TransferOut",
    "transfer_output_files": "TransferOutputFiles",
    "transfer_output_remaps": "TransferOutputRemaps",
    "universe": "JobUniverse",
    "use_oauth_services": "UseOAuthServices",
    "use_scitokens": "use_scitoken",
    "when_to_transfer_output": "WhenToTransferOutput",
}

SPELLINGS: dict[str, tuple[str, ...]] = {
    command: (
        command,
        *([PLAIN[command].attribute.lower()] if command in PLAIN else []),
        *_OTHER_SPELLINGS.get(command, "").lower().split(),
    )
    for command in (*PLAIN, *_OTHER_SPELLINGS)
}
"""In lower case; where a file has several, the first counts."""

COMMAND_OF = {key: command for command, keys in SPELLINGS.items() for key in keys}


def spellings(command: str) -> tuple[str, ...]:
    """Also of the commands that are open-ended: `request_<name>` and `my.<attribute>`."""
    return SPELLINGS.get(command) or (command.lower(),)
